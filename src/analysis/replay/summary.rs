//! From a replay to the figures of a launch.

use std::sync::Arc;

use super::engine::Engine;
use super::parts::{ARITHMETIC, Scheduler, Sm};
use super::{Played, Replay, fitted, stalls};
use crate::analysis::schedule::{Bound, KernelEstimate, Limit, MemoryLimit, Roofline};
use crate::arch::CardOrigin;
use crate::arch::timing::SCHEDULERS;
use crate::isa::{Queue, Unit};

/// At least four in five of the measured times lay within this factor of the estimate.
const LIKELY_ERROR: f64 = 1.25;

fn busiest<T: Copy>(parts: impl IntoIterator<Item = (T, f64)>, idle: T) -> (T, f64) {
    parts.into_iter().fold((idle, 0.0), |most, other| if other.1 > most.1 { other } else { most })
}

fn roofline(replay: &Replay, engine: &Engine, scale: f64) -> Roofline {
    let of_sms = |busy: &dyn Fn(&Sm) -> f64| engine.sms.iter().map(busy).fold(0.0, f64::max) * scale;
    let of_schedulers = |busy: &dyn Fn(&Scheduler) -> f64| {
        of_sms(&|sm| sm.schedulers.iter().map(busy).sum::<f64>() / f64::from(SCHEDULERS))
    };
    let of_unit = |unit: Unit| of_schedulers(&|it| it.units[unit as usize].busy);
    let units = ARITHMETIC.map(|unit| (Limit::Unit(unit), of_unit(unit)));
    let others = [
        (Limit::Issue, of_schedulers(&|it| it.issue.busy)),
        (Limit::Unit(Unit::Constant), of_sms(&|sm| sm.constants.busy)),
    ];
    let (compute_limit, compute_cycles) = busiest(others.into_iter().chain(units), Limit::Issue);
    let (memory, path) = (&engine.memory, of_sms(&|sm| sm.load_store.busy));
    // The load-store path is one for both, so it counts for the one that uses it more.
    let is_path_global = engine.global_cycles * 2.0 > engine.sms.iter().map(|sm| sm.load_store.busy).sum();
    let shared_cycles = path.max(of_sms(&|sm| sm.banks.busy))
        - if is_path_global { engine.global_cycles * scale / engine.sms.len() as f64 } else { 0.0 };
    let (memory_limit, memory_cycles) = busiest(
        [
            (MemoryLimit::Dram, memory.dram.busy * scale),
            (MemoryLimit::L2, (memory.l2.busy * scale).max(of_sms(&|sm| sm.ports[0].busy.max(sm.ports[1].busy)))),
            (MemoryLimit::L1, if is_path_global { path } else { 0.0 }),
            (MemoryLimit::Tma, of_sms(&|sm| sm.tma.busy)),
            (MemoryLimit::Atomics, memory.hot_line.busy * scale),
        ],
        MemoryLimit::Dram,
    );
    let (tensor_cycles, conflicts) = (of_unit(Unit::Tensor), engine.conflict_cycles * scale / engine.sms.len() as f64);

    let places = replay.working_clusters() / replay.placement.in_all as f64;
    let [requested_bytes, dram_bytes] =
        [memory.requested_bytes, memory.dram_bytes].map(|bytes| (bytes * scale * places).round() as u64);
    let roofline = Roofline {
        bound: Bound::Compute,
        compute_limit,
        compute_cycles,
        tensor_cycles,
        shared_cycles,
        conflict_share: (conflicts / shared_cycles.max(f64::MIN_POSITIVE)).min(1.0),
        memory_limit,
        memory_cycles,
        requested_bytes,
        dram_bytes,
    };
    Roofline { bound: busiest(roofline.parts(), Bound::Compute).0, ..roofline }
}

/// The clock that the power limit leaves, if the tensor cores work for this share of the time.
fn megahertz(replay: &Replay, engine: &Engine, tensor_share: f64) -> f64 {
    let (card, cores) = (replay.placement.card, replay.placement.chip.figures().tensor_cores);
    let is_async = engine
        .warps
        .iter()
        .any(|warp| [Queue::Wgmma, Queue::Tcgen05].iter().any(|&it| warp.queues[it as usize].end > 0.0));
    let of_peak = cores.asynchronous.filter(|_| !is_async).map_or(1.0, |peak| f64::from(cores.sync) / f64::from(peak));
    let load = tensor_share * of_peak * replay.survey.clusters as f64 * engine.sms.len() as f64
        / (replay.placement.in_all as f64 * f64::from(card.sms));
    let limited = card
        .loaded_megahertz
        .map_or(f64::INFINITY, |loaded| f64::from(loaded) / load.min(1.0).powf(fitted::THROTTLE_EXPONENT));
    limited.min(card.megahertz.into())
}

fn caveats(replay: &Replay, megahertz: f64) -> Vec<String> {
    let (survey, chip, card) = (replay.survey, replay.placement.chip, replay.placement.card);
    let missing = if card.chip == chip.number() { "that card".to_owned() } else { chip.plain().to_string() };
    let legs = || (0..survey.samples.len()).map(|sample| replay.legs(sample));
    let caveats = [
        (card.chip != chip.number() || card.origin == CardOrigin::StandIn)
            .then(|| format!("there are no figures for {missing}, so those of the {} stand in", card.name)),
        (megahertz < 0.99 * f64::from(card.megahertz)).then(|| {
            format!("the power limit is taken to hold the clock at {megahertz:.0} MHz, as it does when launches follow each other")
        }),
        (replay.spilled > 0 && replay.code.from_sass < 0.5)
            .then(|| format!("{} registers are taken to spill in each pass of the busiest loop", replay.spilled)),
        (legs().max() > legs().min().map(|least| least * 3 / 2) && (survey.samples.len() as u64) < survey.clusters)
            .then(|| format!("the blocks differ in length, and {} of them stand for all", survey.samples.len())),
        survey.draws_work.then(|| "the blocks take their work from a counter, and are taken to share it evenly".to_owned()),
        survey.polls.then(|| "waits for flags in memory are left out".to_owned()),
        survey.cancels.then(|| "no block is taken to cancel another".to_owned()),
    ];
    caveats.into_iter().flatten().collect()
}

/// The cycles from one pass of the timeline's first warp through its most frequent action to the next.
fn iteration(replay: &Replay, engine: &Engine) -> f64 {
    let passes = |way: &Vec<[u32; 2]>| {
        let mut counts = vec![0u32; replay.code.turns.len()];
        way.iter().for_each(|leg| counts[leg[0] as usize] += 1);
        counts.into_iter().max().unwrap_or(0)
    };
    let most = replay.code.ways[0].iter().map(passes).max().unwrap_or(0);
    if most > 1 { engine.first_life / f64::from(most) } else { 0.0 }
}

pub(super) fn of(replay: &Replay, Played { mut engine, cycles, scale }: Played) -> (KernelEstimate, Roofline) {
    let (placement, roofline) = (replay.placement, roofline(replay, &engine, scale));
    let (_, most) = busiest(roofline.parts(), Bound::Compute);
    let cycles = cycles.max(most).max(1.0);
    let megahertz = megahertz(replay, &engine, roofline.tensor_cycles / cycles);
    let microseconds = cycles / megahertz + fitted::LAUNCH_MICROSECONDS;
    let iteration = iteration(replay, &engine);
    engine.timeline.close(engine.shown_until, engine.first_life, iteration);
    let estimate = KernelEstimate {
        cycles: cycles.ceil() as u64,
        microseconds,
        range: [microseconds / LIKELY_ERROR, microseconds * LIKELY_ERROR],
        megahertz: megahertz.round() as u32,
        bound: if most < Bound::BUSY * cycles { Bound::Latency } else { roofline.bound },
        card: placement.card.name,
        is_card_changed: placement.card.origin == CardOrigin::Changed,
        sms: placement.card.sms,
        busy_sms: (placement.busy_places * engine.sms.len() as u64) as u32,
        waves: placement.in_all.div_ceil(placement.resident as u64),
        sass_share: replay.code.from_sass,
        is_l2_warm: replay.survey.is_l2_warm,
        stalls: stalls::by_reason(&engine.waited),
        line_stalls: stalls::by_line(&replay.code.turns, &engine.waited),
        caveats: caveats(replay, megahertz),
        timeline: Arc::new(engine.timeline),
    };
    (estimate, roofline)
}
