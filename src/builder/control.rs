//! Labels, branches, guards and structured control flow.

use std::panic::Location;

use super::BodyBuilder;
use super::body::{invalid_call, user_name_problem};
use crate::error::Diagnostic;
use crate::ir::{CmpOp, Guard, Label, Operand, PtxType, Register, StatementKind};
use crate::text::quoted;

impl BodyBuilder<'_> {
    /// A name that no other label has: `L__{prefix}_{number}`.
    pub fn fresh_label(&mut self, prefix: &str) -> String {
        self.fresh_labels += 1;
        let mut name = String::with_capacity(prefix.len() + 16);
        name.extend(["L__", prefix, "_", itoa::Buffer::new().format(self.fresh_labels - 1)]);
        name
    }

    /// Places a label.
    #[track_caller]
    pub fn label(&mut self, name: &str) {
        if let Some(problem) = user_name_problem(name) {
            self.fail(problem);
        }
        let label = self.label_called(name, true);
        self.place(label);
    }

    pub(super) fn label_called(&mut self, name: &str, defines: bool) -> Label {
        let (scopes, function) = self.scopes();
        scopes.label(name, defines, function)
    }

    /// A label of an `if` or a loop, which nothing needs to find by its name.
    fn own_label(&mut self, prefix: &str) -> Label {
        let name = self.fresh_label(prefix);
        self.function.new_label(&name)
    }

    fn place(&mut self, label: Label) {
        self.push(StatementKind::Label(label));
    }

    #[track_caller]
    fn jump(&mut self, label: Label) {
        self.emit("bra", [Operand::Label(label)]);
    }

    #[track_caller]
    fn jump_if(&mut self, guard: Guard, label: Label) {
        let outer = self.enter_guard(guard);
        self.jump(label);
        self.guard = outer;
    }

    /// Jumps to a label, which may be placed later.
    #[track_caller]
    pub fn branch(&mut self, target: &str) {
        let label = self.label_called(target, false);
        self.branches.push((label, Location::caller()));
        self.jump(label);
    }

    /// Jumps where `pred` holds. `!pred` jumps where it does not.
    #[track_caller]
    pub fn branch_if(&mut self, pred: impl Into<Guard>, target: &str) {
        let outer = self.enter_guard(pred.into());
        self.branch(target);
        self.guard = outer;
    }

    pub(super) fn check_branches(&mut self) {
        let Some(scopes) = &self.scopes else { return };
        for &(label, caller) in &self.branches {
            if let Some(name) = self.function.label_name(label).filter(|name| !scopes.defines_label(name)) {
                let problem = Diagnostic::error(format!("the label {} is never placed", quoted(name)));
                self.error.get_or_insert_with(|| invalid_call(caller, &problem));
            }
        }
    }

    /// Ends the thread in a kernel, and returns in a device function.
    #[track_caller]
    pub fn ret(&mut self) {
        self.emit("ret", ());
    }

    /// `inner`, joined with the guard that is in force.
    #[track_caller]
    pub(super) fn within_guard(&mut self, inner: Guard) -> Guard {
        let Some(outer) = self.guard.take() else { return inner };
        let operand = |guard: Guard| if guard.negated { Operand::Not(guard.predicate) } else { guard.predicate.into() };
        let both = self.ptx("and.pred", [operand(outer), operand(inner)]);
        self.guard = Some(outer);
        both.into()
    }

    /// Puts a guard in force, and returns the one to go back to.
    #[track_caller]
    fn enter_guard(&mut self, guard: Guard) -> Option<Guard> {
        let joined = self.within_guard(guard);
        self.guard.replace(joined)
    }

    /// Puts `@guard` before each instruction of `body`, without a branch.
    ///
    /// Where the guard is false a destination keeps its value, so to load with a default, set a register first and
    /// then name it in [`emit`](Self::emit).
    #[track_caller]
    pub fn when<T>(&mut self, guard: impl Into<Guard>, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.enter_guard(guard.into());
        let value = body(self);
        self.guard = outer;
        value
    }

    /// Branches and loops would skip the instructions that set their own predicates.
    #[track_caller]
    fn forbid_guard(&mut self) {
        if self.guard.is_some() {
            self.fail(
                Diagnostic::error("`when` cannot hold an `if` or a loop").help("use `if_then` instead".to_owned()),
            );
        }
    }

    /// Runs `body` where the condition holds.
    #[track_caller]
    pub fn if_then(&mut self, condition: impl Into<Guard>, body: impl FnOnce(&mut Self)) {
        self.forbid_guard();
        let end = self.own_label("endif");
        self.jump_if(!condition.into(), end);
        body(self);
        self.place(end);
    }

    /// Runs `then` where the condition holds, and `otherwise` where it does not.
    #[track_caller]
    pub fn if_else(
        &mut self,
        condition: impl Into<Guard>,
        then: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        self.forbid_guard();
        let (second, end) = (self.own_label("else"), self.own_label("endif"));
        self.jump_if(!condition.into(), second);
        then(self);
        self.jump(end);
        self.place(second);
        otherwise(self);
        self.place(end);
    }

    /// Runs `body` where `a < b`, as unsigned 32-bit integers.
    #[track_caller]
    pub fn if_lt_u32<F: FnOnce(&mut BodyBuilder<'_>)>(&mut self, a: Register, b: Register, body: F) {
        let below = self.ptx("setp.lo.u32", [a, b]);
        self.if_then(below, |builder| body(builder));
    }

    /// Runs `body` where `a >= b`, as unsigned 32-bit integers.
    #[track_caller]
    pub fn if_ge_u32<F: FnOnce(&mut BodyBuilder<'_>)>(&mut self, a: Register, b: Register, body: F) {
        let not_below = self.ptx("setp.hs.u32", [a, b]);
        self.if_then(not_below, |builder| body(builder));
    }

    /// Runs `body`, and again for as long as the predicate that it returns holds.
    #[track_caller]
    pub fn do_while<G: Into<Guard>>(&mut self, body: impl FnOnce(&mut Self) -> G) {
        self.forbid_guard();
        let top = self.own_label("loop");
        self.place(top);
        let again = body(self);
        self.jump_if(again.into(), top);
    }

    /// Runs `body` for as long as the predicate that `condition` computes holds.
    #[track_caller]
    pub fn while_loop<G: Into<Guard>>(&mut self, condition: impl FnOnce(&mut Self) -> G, body: impl FnOnce(&mut Self)) {
        self.named_loop("loop", condition, body);
    }

    #[track_caller]
    fn named_loop<G: Into<Guard>>(
        &mut self,
        name: &str,
        condition: impl FnOnce(&mut Self) -> G,
        body: impl FnOnce(&mut Self),
    ) {
        self.forbid_guard();
        let top = self.own_label(name);
        if let Some(problem) = self.function.label_name(top).and_then(user_name_problem) {
            self.fail(problem);
        }
        let end = self.function.new_label(&format!("{}_end", self.function.label_name(top).unwrap_or_default()));
        self.place(top);
        let go_on: Guard = condition(self).into();
        self.jump_if(!go_on, end);
        body(self);
        self.jump(top);
        self.place(end);
    }

    /// A loop at run time: `for (i = start; i < end; i += step)`. `name` goes into its labels.
    ///
    /// The counter has the type of the first bound that is a register, or else `u32`.
    #[track_caller]
    pub fn for_range(
        &mut self,
        name: &str,
        start: impl Into<Operand>,
        end: impl Into<Operand>,
        step: impl Into<Operand>,
        body: impl FnOnce(&mut Self, Register),
    ) {
        let (start, end, step) = (start.into(), end.into(), step.into());
        let ty = [&start, &end].into_iter().find_map(Operand::register).map_or(PtxType::U32, Register::ty);
        let counter = self.mov(ty, start);
        // Checked here, so that a wrong bound or step names the caller.
        let (more, length) = (self.compare(CmpOp::Lt, counter, end), self.function.body.len());
        self.emit(["add", ty.name()], (counter, counter, step));
        let advance = self.function.body.split_off(length);
        let test = self.function.body.pop().filter(|_| self.error.is_none());
        let condition = |builder: &mut Self| {
            builder.function.body.extend(test);
            more
        };
        self.named_loop(name, condition, |builder| {
            body(builder, counter);
            builder.function.body.extend(advance);
        });
    }

    /// A loop while building: calls `body` for each index, so that the instructions stand one after another.
    pub fn unroll<F: FnMut(&mut BodyBuilder<'_>, u32)>(&mut self, count: u32, mut body: F) {
        for index in 0..count {
            self.comment(&format!("unrolled iteration {index} of {count}"));
            body(self, index);
        }
    }
}
