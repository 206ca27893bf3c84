//! Undefined bits in fragments and in tensor memory. The operation itself is tried, unobserved, so layouts stand once.

use super::marks::Source;
use crate::lanes::{ALL, Row, Slot};
use crate::sim::exec::Executor;
use crate::sim::program::{Detail, Operands};

impl<'a> Executor<'a> {
    /// Gives the results, and leaves the registers as they were. `change` has first changed those that it uses.
    fn try_out(
        &mut self,
        detail: &'a Detail,
        operands: &Operands,
        lanes: u32,
        change: impl Fn(Row, Row) -> Row,
    ) -> Vec<Row> {
        let used = operands.data.iter().chain(&operands.results);
        let saved: Vec<(Slot, Row)> = used.map(|&slot| (slot, self.registers[slot])).collect();
        let (observers, effort, turn) = (std::mem::take(&mut self.state.observers), self.tally.effort, self.turn);
        saved.iter().for_each(|&(slot, row)| self.registers[slot] = change(row, self.warp.undefined.row(slot)));
        // The real execution meets the same fault.
        _ = self.other(detail, lanes);
        let results = operands.results.iter().map(|&slot| self.registers[slot]).collect();
        saved.into_iter().for_each(|(slot, row)| self.registers[slot] = row);
        (self.state.observers, self.tally.effort, self.turn) = (observers, effort, turn);
        results
    }

    fn shared_source(&self) -> Option<Source> {
        self.state.undefined.as_ref().map(|marks| marks.source)
    }

    /// It only moves bits, so it moves their marks if it is given those in their place.
    pub(super) fn follow_move(&mut self, detail: &'a Detail, operands: &Operands, lanes: u32) {
        let stored = self.warp.undefined.first_source(operands.data.iter().copied(), ALL, self.pc);
        let Some(source) = stored.or(self.shared_source()) else {
            return self.warp.undefined.define(&operands.results, ALL);
        };
        let marks = std::mem::take(self.shared_marks(source));
        let memory = std::mem::replace(&mut self.state.memory, marks);
        let results = self.try_out(detail, operands, lanes, |_, marks| marks);
        *self.shared_marks(source) = std::mem::replace(&mut self.state.memory, memory);
        operands
            .results
            .iter()
            .zip(results)
            .for_each(|(&slot, bits)| self.warp.undefined.set(slot, ALL, bits, Some(source)));
    }

    /// Flipped, an undefined zero is a NaN, which reaches every sum that it is a term of.
    pub(super) fn follow_mma(&mut self, detail: &'a Detail, operands: &Operands, lanes: u32) {
        let is_in_place = matches!(detail, Detail::Wgmma(mma) if self.registers[mma.accumulates][0] != 0);
        let reads_memory = !matches!(detail, Detail::Mma(_) | Detail::QuadMma(_));
        let read = operands.data.iter().chain(operands.results.iter().filter(|_| is_in_place)).copied();
        // `tcgen05.mma` has no fragments, only masks of lanes.
        let read = read.filter(|_| !operands.results.is_empty());
        let in_memory = self.shared_source().filter(|_| reads_memory);
        let Some(source) = self.warp.undefined.first_source(read, ALL, self.pc).or(in_memory).map(Source::computed)
        else {
            return self.warp.undefined.define(&operands.results, ALL);
        };
        let before = in_memory.map(|_| self.state.memory.clone());
        let real = self.try_out(detail, operands, lanes, |row, _| row);
        let flipped =
            before.iter().zip(&self.state.undefined).flat_map(|(words, marks)| words.iter().zip(&marks.words));
        let flipped: Vec<u32> = flipped.map(|(word, bits)| word ^ bits).collect();
        let after = before.is_some().then(|| std::mem::replace(&mut self.state.memory, flipped));
        let tried =
            self.try_out(detail, operands, lanes, |row, bits| std::array::from_fn(|lane| row[lane] ^ bits[lane]));
        if let Some((before, after)) = before.zip(after) {
            let tried = std::mem::replace(&mut self.state.memory, before);
            if operands.results.is_empty() {
                *self.shared_marks(source) = after.iter().zip(tried).map(|(real, tried)| real ^ tried).collect();
                self.state.undefined.iter_mut().for_each(|marks| marks.source.is_computed = true);
            }
        }
        for (&slot, (real, tried)) in operands.results.iter().zip(real.into_iter().zip(tried)) {
            self.warp.undefined.set(slot, ALL, std::array::from_fn(|lane| real[lane] ^ tried[lane]), Some(source));
        }
    }
}
