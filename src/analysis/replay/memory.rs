//! The way of an access to global memory: through L1 and the SM's ports, to its share of L2 and DRAM.

use super::fitted;
use super::parts::{Server, Sm};
use super::reuse::PIECE_BYTES;
use crate::arch::{Card, SmVersion};
use crate::isa::Unit;
use crate::sim::itinerary::Pattern;

pub(super) const SECTOR_BYTES: f64 = 32.0;
/// The slices of L2 are near and far, so a latency lies within this share of its mean.
const LATENCY_SPREAD: f64 = 0.25;

pub(super) struct Request<'a> {
    pub(super) pattern: &'a Pattern,
    /// The tag of its first line in L1, unless it goes past that.
    pub(super) tag: Option<u64>,
    /// The bytes that DRAM moves for it, on average.
    pub(super) dram_bytes: f64,
    pub(super) is_atomic: bool,
}

/// What lies beyond the modelled SMs, as their share of it.
pub(super) struct Memory {
    pub(super) l2: Server,
    pub(super) dram: Server,
    /// The line that atomics contend for most, and what each of them adds to its queue.
    pub(super) hot_line: Server,
    atomic_cycles: f64,
    /// Cycles for each byte.
    port_cost: f64,
    l2_cost: f64,
    dram_cost: f64,
    /// Of L1, L2 and DRAM.
    pub(super) latencies: [f64; 3],
    far_latency: f64,
    /// DRAM moves whole pieces, so smaller shares add up until they make one.
    owed_bytes: f64,
    pub(super) requested_bytes: f64,
    pub(super) dram_bytes: f64,
    random: fastrand::Rng,
}

impl Memory {
    /// The modelled SMs get `share` of the card's bandwidth.
    pub(super) fn new(chip: SmVersion, card: Card, share: f64, atomic_cycles: f64) -> Self {
        let (figures, (l2, dram, hot_line)) = (&chip.figures().memory, Default::default());
        Self {
            l2,
            dram,
            hot_line,
            atomic_cycles,
            port_cost: 1.0 / f64::from(figures.port_bytes),
            l2_cost: 1.0 / (f64::from(figures.l2_bytes) * f64::from(card.sms) * share),
            dram_cost: 1.0 / (card.dram_bytes_per_cycle() * fitted::DRAM_SHARE * share),
            latencies: [figures.l1_latency, chip.timing(Unit::Global).latency, figures.dram_latency].map(f64::from),
            owed_bytes: 0.0,
            far_latency: f64::from(figures.far_latency),
            requested_bytes: 0.0,
            dram_bytes: 0.0,
            random: fastrand::Rng::with_seed(1),
        }
    }

    pub(super) fn receive(&self, sm: &mut Sm, now: f64, bytes: f64) -> f64 {
        sm.ports[0].serve(now, bytes * self.port_cost)
    }

    /// When DRAM has moved them, if it moves any now.
    fn move_pieces(&mut self, now: f64, bytes: f64, cost: f64) -> Option<f64> {
        self.owed_bytes += bytes;
        let due = self.owed_bytes - self.owed_bytes % PIECE_BYTES;
        (self.owed_bytes, self.dram_bytes) = (self.owed_bytes - due, self.dram_bytes + due);
        (due > 0.0).then(|| self.dram.serve_shared(now, due * cost * self.dram_cost))
    }

    /// When so many sectors are at the SM's port.
    pub(super) fn fetch(&mut self, now: f64, sectors: u32, dram_bytes: f64) -> f64 {
        let spread = fitted::LATENCY_FACTOR + LATENCY_SPREAD * (2.0 * self.random.f64() - 1.0);
        // Of the many sectors of a bulk copy, some are always far.
        let far = if sectors > 64 || self.random.bool() {
            self.far_latency * (1.0 + (fitted::CROWDED_CROSSING - 1.0) * self.l2.crowding(now))
        } else {
            0.0
        };
        let from_l2 = self.l2.serve_shared(now, f64::from(sectors) * SECTOR_BYTES * self.l2_cost)
            + self.latencies[1] * spread
            + far;
        self.move_pieces(now, dram_bytes, 1.0).map_or(from_l2, |moved| from_l2.max(moved + self.latencies[2] * spread))
    }

    /// The access is through the load-store path at `through`. Says when all of its data is there.
    pub(super) fn load(&mut self, sm: &mut Sm, request: &Request, [now, through]: [f64; 2]) -> f64 {
        let (mut arrival, mut sectors, mut missed) = (through + self.latencies[0], 0, 0u64);
        let tag =
            |first: u64, distance: u32| first & !u64::from(u32::MAX) | u64::from((first as u32).wrapping_add(distance));
        for (place, line) in request.pattern.lines.iter().enumerate() {
            let mut missing = line.sectors;
            if let Some(entry) = request.tag.map(|first| sm.l1.find(tag(first, line.distance))) {
                (missing, entry.sectors, arrival) =
                    (missing & !entry.sectors, entry.sectors | missing, arrival.max(entry.filled));
            }
            (sectors, missed) = (sectors + missing.count_ones(), missed | u64::from(missing != 0) << (place % 64));
        }
        if sectors == 0 {
            // Another warp brought it in, so DRAM's part comes with the next miss.
            self.owed_bytes += request.dram_bytes;
            return arrival;
        }
        let received = self.receive(sm, now, f64::from(sectors) * SECTOR_BYTES).max(through)
            + self.latencies[1] * (1.0 - LATENCY_SPREAD);
        let filled = self.fetch(now, sectors, request.dram_bytes).max(received);
        for (_, line) in request.pattern.lines.iter().enumerate().filter(|(place, _)| missed >> (place % 64) & 1 == 1) {
            request.tag.into_iter().for_each(|first| sm.l1.find(tag(first, line.distance)).filled = filled);
        }
        sm.miss(filled, missed.count_ones() as usize);
        arrival.max(filled)
    }

    /// The cycles for which a store holds the way out of an SM: one for each line's address, and its data.
    pub(super) fn sending_cycles(&self, pattern: &Pattern) -> f64 {
        let flits = |sectors: u32| f64::from(sectors.div_ceil(2) + 1);
        pattern.lines.iter().map(|line| flits(line.sectors.count_ones())).sum()
    }

    /// Says when L2 has taken it.
    pub(super) fn store(&mut self, now: f64, request: &Request) -> f64 {
        // An atomic reads each sector and writes it.
        let whole = 1.0 + f64::from(request.is_atomic);
        let cost = |sectors: u8, each: f64| f64::from(sectors.count_ones()) * each;
        let lines = request.pattern.lines.iter();
        let sectors: f64 =
            lines.map(|it| cost(it.sectors & !it.partial, whole) + cost(it.partial, fitted::PARTIAL_SECTOR_COST)).sum();
        let taken = self.l2.serve_shared(now, sectors * SECTOR_BYTES * self.l2_cost);
        let in_turn = if request.is_atomic { self.hot_line.serve_shared(now, self.atomic_cycles) } else { now };
        taken.max(in_turn).max(self.move_pieces(now, request.dram_bytes, fitted::DRAM_WRITE_COST).unwrap_or(now))
    }
}
