//! The columns of the table that say what an instruction does.

use super::Modifier;

/// Which family an instruction is of. Each row of the table gives one a name in [`op`](super::op).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Mnemonic(u64);

impl Mnemonic {
    /// A hash of the name, so that a row needs no number from a second list. A test shows that no two are equal.
    pub(super) const fn named(name: &str) -> Self {
        let (mut hash, mut at) = (0xcbf2_9ce4_8422_2325u64, 0);
        while at < name.len() {
            (hash, at) = ((hash ^ name.as_bytes()[at] as u64).wrapping_mul(0x100_0000_01b3), at + 1);
        }
        Self(hash)
    }
}

/// Families that the manual treats together, and for which ptxas has rules in common.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Group {
    Fabric,
    Mbarrier,
    Multimem,
    Tcgen05,
    Video,
    Wgmma,
    Wmma,
}

impl Group {
    pub(super) fn of(name: &str) -> Option<Self> {
        Some(match super::resolve::first_word(name) {
            "fabric" => Self::Fabric,
            "mbarrier" => Self::Mbarrier,
            "multimem" => Self::Multimem,
            "tcgen05" => Self::Tcgen05,
            "wgmma" => Self::Wgmma,
            "wmma" => Self::Wmma,
            word if word.starts_with('v') && word != "vote" => Self::Video,
            _ => return None,
        })
    }
}

/// How the time of an instruction is worked out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Cost {
    /// From its unit.
    #[default]
    Plain,
    /// ptxas often needs no instruction for it.
    Move,
    /// Its unit depends on its types.
    Conversion,
    /// Unless it is approximate, it becomes a sequence of instructions.
    Quotient,
    /// From its shape and the rate of the tensor cores.
    Mma,
    /// From the bytes of a `wmma` tile.
    Tile,
    /// From the bytes that it copies.
    BulkCopy,
    /// A barrier that holds nothing up.
    Light,
}

/// Asynchronous work that is waited for in the same way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Queue {
    /// `cp.async`
    Copies,
    /// Bulk copies out of shared memory.
    BulkGroups,
    /// The writes of those, which `cp.async.bulk.wait_group.read` does not wait for.
    BulkWrites,
    /// Bulk copies into it, which signal an mbarrier.
    Mbarrier,
    Wgmma,
    /// `tcgen05.mma`, and the other work that `tcgen05.commit` covers.
    Tcgen05,
    /// `tcgen05.ld` and `tcgen05.st`
    TmemMoves,
}

/// What an instruction does to a queue.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Async {
    Start(Queue),
    /// It closes a group.
    Commit(Queue),
    Wait(Queue),
}

/// The threads for which an access or a fence is ordered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scope {
    Cta,
    Cluster,
    Gpu,
    System,
}

/// The path by which an access reaches memory. Only a proxy fence orders two paths.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Proxy {
    #[default]
    Generic,
    Async,
    Alias,
    TensorMap,
    ReadOnly,
}

/// How an access or a fence takes part in the memory model. The default is a weak access.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct MemoryOrder {
    /// Volatile, relaxed or stronger. Two such accesses do not race, if the scope of each includes the other.
    pub(crate) is_strong: bool,
    pub(crate) is_volatile: bool,
    pub(crate) acquires: bool,
    pub(crate) releases: bool,
    /// `None` if it is weak.
    pub(crate) scope: Option<Scope>,
    /// For a proxy fence, the one that it orders against the generic proxy.
    pub(crate) proxy: Proxy,
}

impl MemoryOrder {
    /// The same as a strong access, which without a scope of its own has that of the GPU.
    pub(crate) fn made_strong(self) -> Self {
        Self { is_strong: true, scope: self.scope.or(Some(Scope::Gpu)), ..self }
    }

    /// The modifiers that an instruction has come first, and then those that its family implies.
    pub(super) fn of(modifiers: impl Iterator<Item = Modifier> + Clone, role: Option<Async>) -> Self {
        use Modifier as M;
        let semantics = modifiers.clone().find_map(|modifier| match modifier {
            M::Weak => Some([false; 3]),
            M::Volatile | M::Relaxed => Some([true, false, false]),
            M::Acquire => Some([true, true, false]),
            M::Release => Some([true, false, true]),
            M::AcqRel | M::Sc => Some([true; 3]),
            _ => None,
        });
        let scope = modifiers.clone().find_map(|modifier| match modifier {
            M::Cta => Some(Scope::Cta),
            M::Cluster => Some(Scope::Cluster),
            M::Gpu | M::Gl => Some(Scope::Gpu),
            M::Sys | M::Volatile => Some(Scope::System),
            _ => None,
        });
        let proxy = modifiers.clone().find_map(|modifier| match modifier {
            M::Async | M::AsyncGeneric => Some(Proxy::Async),
            M::Alias => Some(Proxy::Alias),
            M::TensormapGeneric => Some(Proxy::TensorMap),
            M::Nc | M::ProxyReadonly => Some(Proxy::ReadOnly),
            _ => None,
        });
        let is_async = matches!(role, Some(Async::Start(queue)) if !matches!(queue, Queue::Copies | Queue::TmemMoves));
        let [is_strong, acquires, releases] = semantics.unwrap_or_default();
        let proxy = proxy.unwrap_or(if is_async { Proxy::Async } else { Proxy::Generic });
        let is_volatile = modifiers.clone().any(|modifier| modifier == M::Volatile);
        Self { is_strong, is_volatile, acquires, releases, scope: scope.filter(|_| is_strong), proxy }
    }
}

#[cfg(test)]
mod tests {
    use rustc_hash::FxHashSet;

    use super::*;
    use crate::isa::{families, instruction_forms};

    #[test]
    fn no_two_families_have_one_mnemonic_and_every_modifier_is_in_a_row() {
        assert_eq!(families().iter().map(|family| family.mnemonic).collect::<FxHashSet<_>>().len(), families().len());
        let slots = families().iter().flat_map(|family| &family.forms).flat_map(|form| &form.slots);
        let words: FxHashSet<_> = slots.flat_map(|slot| slot.words.iter().copied()).collect();
        Modifier::ALL.iter().for_each(|modifier| assert!(words.contains(modifier.word()), "{modifier:?}"));
    }

    #[test]
    fn an_order_comes_from_the_modifiers_or_else_from_the_family() {
        use Proxy::*;
        use Scope::*;
        for (spelling, wanted) in [
            ("ld.global.f32", ([false; 3], None, Generic)),
            ("ld.volatile.global.f32", ([true, false, false], Some(System), Generic)),
            ("atom.global.add.u32", ([true, false, false], Some(Gpu), Generic)),
            ("atom.acquire.cta.global.add.u32", ([true, true, false], Some(Cta), Generic)),
            ("membar.gl", ([true; 3], Some(Gpu), Generic)),
            ("fence.release.cluster", ([true, false, true], Some(Cluster), Generic)),
            ("fence.proxy.async", ([false; 3], None, Async)),
            ("mbarrier.arrive.shared.b64", ([true, false, true], Some(Cta), Generic)),
            ("mbarrier.arrive.relaxed.cluster.shared.b64", ([true, false, false], Some(Cluster), Generic)),
            ("cp.async.cg.shared.global", ([false; 3], None, Generic)),
            ("cp.async.bulk.global.shared::cta.bulk_group", ([false; 3], None, Async)),
        ] {
            let order = instruction_forms(spelling).unwrap()[0].order();
            assert_eq!(
                ([order.is_strong, order.acquires, order.releases], order.scope, order.proxy),
                wanted,
                "{spelling}"
            );
        }
    }
}
