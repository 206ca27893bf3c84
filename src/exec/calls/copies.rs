//! Copying and filling, in one to three dimensions.

use super::{Calls, Work};
use crate::exec::allocations::Kind;
use crate::exec::device::{Answer, Device, refuse};
use crate::exec::status::Status;
use crate::launch::MAX_LAUNCH_BYTES;
use crate::text::{counted, quoted};

const CHUNK_BYTES: u64 = 1 << 20;
/// Fewer unwritten bytes in a row may be the padding of a struct.
const MOST_PADDING: u64 = 15;
/// The values of `cudaMemcpyKind`. The two bits of the others say whether the source and the target are the device's.
const TO_DEVICE: u64 = 1;
const TO_HOST: u64 = 2;
const WITHIN_DEVICE: u64 = 3;
const INFERRED: u64 = 4;

/// An address, with the bytes from each row and from each slice to the next.
#[derive(Clone, Copy)]
pub(in crate::exec) struct Rows(u64, u64, u64);

/// The bytes of a row, the rows and the slices.
type Extent = [u64; 3];

#[derive(Clone)]
pub(in crate::exec) enum Transfer {
    Copy { to: Rows, from: Rows, extent: Extent, kind: u64 },
    Fill { to: Rows, pattern: Vec<u8>, extent: Extent },
}

pub(super) const CALLS: Calls = &[
    ("cudaMemcpy", |it, [to, from, size, kind, ..]| copy(it, to, from, size, kind, None)),
    ("cudaMemcpyAsync", |it, [to, from, size, kind, stream, ..]| copy(it, to, from, size, kind, Some(stream))),
    ("cudaMemcpyPeer", |it, [to, _, from, _, size, ..]| copy(it, to, from, size, WITHIN_DEVICE, None)),
    ("cudaMemcpyPeerAsync", |it, [to, _, from, _, size, stream, ..]| {
        copy(it, to, from, size, WITHIN_DEVICE, Some(stream))
    }),
    ("cuMemcpy", |it, [to, from, size, ..]| copy(it, to, from, size, INFERRED, None)),
    ("cuMemcpyHtoD", |it, [to, from, size, ..]| copy(it, to, from, size, TO_DEVICE, None)),
    ("cuMemcpyDtoH", |it, [to, from, size, ..]| copy(it, to, from, size, TO_HOST, None)),
    ("cuMemcpyDtoD", |it, [to, from, size, ..]| copy(it, to, from, size, WITHIN_DEVICE, None)),
    ("cuMemcpyAsync cuMemcpyHtoDAsync cuMemcpyDtoHAsync cuMemcpyDtoDAsync", |it, [to, from, size, stream, ..]| {
        copy(it, to, from, size, INFERRED, Some(stream))
    }),
    ("cudaMemcpy2D cudaMemcpy2DAsync", |it, [to, to_pitch, from, from_pitch, width, rows, kind, stream, ..]| {
        start(
            it,
            Transfer::Copy {
                to: Rows(to, to_pitch, 0),
                from: Rows(from, from_pitch, 0),
                extent: [width, rows, 1],
                kind,
            },
            stream,
        )
    }),
    ("cudaMemcpy3D cudaMemcpy3DAsync", |it, [parameters, stream, ..]| {
        let words: [u64; 20] = it.read(parameters)?;
        // An array, a position and a pitched pointer.
        let rows = |side: &[u64]| {
            let (pitch, slice) = (side[5], side[5].wrapping_mul(side[7]));
            Rows(
                [side[4], side[1], side[2].wrapping_mul(pitch), side[3].wrapping_mul(slice)]
                    .into_iter()
                    .fold(0, u64::wrapping_add),
                pitch,
                slice,
            )
        };
        start(
            it,
            Transfer::Copy {
                to: rows(&words[8..]),
                from: rows(&words),
                extent: [words[16], words[17], words[18]],
                kind: words[19],
            },
            stream,
        )
    }),
    ("cudaMemcpyToSymbol cudaMemcpyToSymbolAsync", |it, [symbol, from, size, offset, kind, stream, ..]| {
        let (to, stream) = (symbol_address(it, symbol)?.saturating_add(offset), stream_of(it, stream));
        copy(it, to, from, size, kind, stream)
    }),
    ("cudaMemcpyFromSymbol cudaMemcpyFromSymbolAsync", |it, [to, symbol, size, offset, kind, stream, ..]| {
        let (from, stream) = (symbol_address(it, symbol)?.saturating_add(offset), stream_of(it, stream));
        copy(it, to, from, size, kind, stream)
    }),
    ("cudaGetSymbolAddress", |it, [to, symbol, ..]| {
        symbol_address(it, symbol).and_then(|address| it.write(to, address))
    }),
    ("cudaGetSymbolSize", |it, [to, symbol, ..]| {
        let size = symbol_address(it, symbol)
            .map(|address| it.allocations.at(address).map_or(0, |(_, block, _)| block.size))?;
        it.write(to, size)
    }),
    ("cudaMemset cudaMemsetAsync cuMemsetD8 cuMemsetD8Async", |it, [to, value, count, stream, ..]| {
        fill(it, to, value, 1, count, stream)
    }),
    ("cuMemsetD16 cuMemsetD16Async", |it, [to, value, count, stream, ..]| fill(it, to, value, 2, count, stream)),
    ("cuMemsetD32 cuMemsetD32Async", |it, [to, value, count, stream, ..]| fill(it, to, value, 4, count, stream)),
    ("cudaMemset2D cudaMemset2DAsync", |it, [to, pitch, value, width, rows, stream, ..]| {
        start(
            it,
            Transfer::Fill { to: Rows(to, pitch, 0), pattern: vec![value as u8], extent: [width, rows, 1] },
            stream,
        )
    }),
    ("cudaMemset3D cudaMemset3DAsync", |it, [pitched, value, extent, stream, ..]| {
        let ([to, pitch, _, rows], extent): ([u64; 4], _) = (it.read(pitched)?, it.read(extent)?);
        start(
            it,
            Transfer::Fill { to: Rows(to, pitch, pitch.wrapping_mul(rows)), pattern: vec![value as u8], extent },
            stream,
        )
    }),
];

/// A call that is not asynchronous has no such argument.
fn stream_of(device: &Device, stream: u64) -> Option<u64> {
    device.call.name.contains("Async").then_some(stream)
}

fn symbol_address(device: &mut Device, symbol: u64) -> Answer<u64> {
    let why =
        "that is no `__device__` or `__constant__` variable; pass the variable itself, not its address or its name";
    device
        .modules
        .variables
        .get(&symbol)
        .map_or_else(|| refuse(Status::InvalidSymbol, why), |window| Ok(window.address()))
}

fn copy(device: &mut Device, to: u64, from: u64, size: u64, kind: u64, stream: Option<u64>) -> Answer {
    start(
        device,
        Transfer::Copy { to: Rows(to, size, 0), from: Rows(from, size, 0), extent: [size, 1, 1], kind },
        stream.unwrap_or(0),
    )
}

fn fill(device: &mut Device, to: u64, value: u64, size: usize, count: u64, stream: u64) -> Answer {
    let bytes = count.saturating_mul(size as u64);
    start(
        device,
        Transfer::Fill { to: Rows(to, bytes, 0), pattern: value.to_le_bytes()[..size].to_vec(), extent: [bytes, 1, 1] },
        stream,
    )
}

fn start(device: &mut Device, transfer: Transfer, stream: u64) -> Answer {
    let stream = stream_of(device, stream);
    if stream.is_none() && matches!(transfer, Transfer::Copy { .. }) {
        device.flush_printed()?;
    }
    device.submit(stream.unwrap_or(0), Work::Transfer(transfer))
}

impl Rows {
    fn each(self, [_, rows, slices]: Extent) -> impl Iterator<Item = u64> {
        let at = move |slice: u64, row: u64| {
            self.0.wrapping_add(slice.wrapping_mul(self.2)).wrapping_add(row.wrapping_mul(self.1))
        };
        (0..slices).flat_map(move |slice| (0..rows).map(move |row| at(slice, row)))
    }

    /// What memory they all lie in, unless it is the program's own.
    fn kind(self, device: &Device, [width, rows, slices]: Extent) -> Answer<Option<Kind>> {
        if width > self.1 || (slices > 1 && self.2 == 0) {
            return refuse(Status::InvalidPitchValue, format!("a row has {width} bytes, and the pitch is {}", self.1));
        }
        device.kind_at(
            self.0,
            (slices - 1).saturating_mul(self.2).saturating_add((rows - 1).saturating_mul(self.1)).saturating_add(width),
        )
    }
}

impl Device<'_> {
    pub(in crate::exec) fn transfer(&mut self, transfer: &Transfer) -> Answer {
        match *transfer {
            Transfer::Copy { kind, .. } if kind as u32 > INFERRED as u32 => {
                refuse(Status::InvalidMemcpyDirection, "that is no cudaMemcpyKind")
            }
            Transfer::Copy { extent, .. } | Transfer::Fill { extent, .. } if extent.contains(&0) => Ok(()),
            Transfer::Copy { to, from, extent, kind } => {
                let kinds = [to.kind(self, extent)?, from.kind(self, extent)?];
                for ((bit, side), (found, rows)) in
                    [(TO_DEVICE, "target"), (TO_HOST, "source")].into_iter().zip(kinds.into_iter().zip([to, from]))
                {
                    match (kind & bit != 0, found) {
                        (true, None) if self.allocations.registered(rows.0).is_none() => {
                            return refuse(
                                Status::InvalidValue,
                                format!(
                                    "its {side} is not the device's memory; are the arguments or the direction the wrong way round?"
                                ),
                            );
                        }
                        (false, Some(Kind::Device | Kind::Variable)) if kind & INFERRED == 0 => {
                            self.warn(format!(
                                "the {side} of this copy is the device's memory, and its direction says otherwise"
                            ));
                        }
                        _ => {}
                    }
                }
                if kinds[1] == Some(Kind::Device) && !matches!(kinds[0], Some(Kind::Device | Kind::Variable)) {
                    self.warn_of_unwritten(from.0, extent[0]);
                }
                let mut rows = to.each(extent).zip(from.each(extent));
                rows.try_for_each(|(to, from)| {
                    self.copy_bytes((to, kinds[0].is_some()), (from, kinds[1].is_some()), extent[0])
                })
            }
            Transfer::Fill { to, ref pattern, extent } => {
                if to.kind(self, extent)?.is_none() {
                    return refuse(Status::InvalidValue, "that is not the device's memory");
                }
                let chunk = pattern.repeat(extent[0].min(CHUNK_BYTES) as usize / pattern.len());
                for (row, done) in
                    to.each(extent).flat_map(|row| (0..extent[0]).step_by(chunk.len()).map(move |done| (row, done)))
                {
                    self.store(row + done, &chunk[..(extent[0] - done).min(CHUNK_BYTES) as usize], None)?;
                }
                self.host.resume_clock();
                Ok(())
            }
        }
    }

    fn warn_of_unwritten(&mut self, address: u64, size: u64) {
        let runs = self.context.undefined_at(address, size, 64);
        let run =
            runs.iter().find(|run| run.end - run.start > MOST_PADDING.min(size - 1)).filter(|_| self.settings.checks);
        if let Some((run, (_, block, offset))) = run.zip(self.allocations.at(address)) {
            let (bytes, name) = (counted((run.end - run.start) as usize, "byte"), quoted(&block.name));
            self.warn(format!(
                "this copies {bytes} that nothing has written, from byte {} of {name} on; a GPU need not give zeros",
                offset + run.start
            ));
        }
    }

    fn store(&mut self, address: u64, bytes: &[u8], source: Option<u64>) -> Answer {
        match self.context.write_at(address, bytes, source) {
            true => Ok(()),
            false => self.stop(format!(
                "the program has touched {} GiB of its largest allocations, which is the limit",
                MAX_LAUNCH_BYTES >> 30
            )),
        }
    }

    /// Each side comes with whether the simulator has it.
    pub(in crate::exec) fn copy_bytes(
        &mut self,
        (to, is_ours): (u64, bool),
        (from, is_from_ours): (u64, bool),
        size: u64,
    ) -> Answer {
        let mut chunk = vec![0; size.min(CHUNK_BYTES) as usize];
        for done in (0..size).step_by(CHUNK_BYTES as usize) {
            let (to, from, chunk) =
                (to.wrapping_add(done), from.wrapping_add(done), &mut chunk[..(size - done).min(CHUNK_BYTES) as usize]);
            if is_from_ours {
                self.context.read_at(from, chunk)
            } else {
                self.read_bytes(from, chunk)?
            }
            if is_ours { self.store(to, chunk, is_from_ours.then_some(from)) } else { self.write_bytes(to, chunk) }?;
        }
        Ok(())
    }
}
