//! What a thread knows of other clusters.
//!
//! After a chain of flags each block knows of all that went before. So this is a tree whose versions share their nodes,
//! and a join goes only where they differ.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::clock::Times;

/// Times by the number of their cluster. 0 is at the root, and the low bit of what is left chooses the child.
#[derive(Debug, Clone, Default)]
pub(super) struct Remote(Option<Arc<Node>>);

#[derive(Debug)]
struct Node {
    times: Option<Arc<Times>>,
    children: [Remote; 2],
    id: u64,
    /// The last node that was found to know all that this one does. A barrier asks the same for each warp.
    covered_by: AtomicU64,
}

impl Remote {
    fn of(times: Option<Arc<Times>>, children: [Self; 2]) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Self(Some(Arc::new(Node { times, children, id: NEXT_ID.fetch_add(1, Relaxed), covered_by: AtomicU64::new(0) })))
    }

    pub(super) fn single(cluster: u32, times: Times) -> Self {
        let Some(rest) = cluster.checked_sub(1) else { return Self::of(Some(Arc::new(times)), Default::default()) };
        let mut children: [Self; 2] = Default::default();
        children[rest as usize % 2] = Self::single(rest / 2, times);
        Self::of(None, children)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(super) fn get(&self, cluster: u32) -> Option<&Times> {
        let node = self.0.as_deref()?;
        cluster.checked_sub(1).map_or(node.times.as_deref(), |rest| node.children[rest as usize % 2].get(rest / 2))
    }

    #[inline]
    pub(super) fn join(&mut self, other: &Self) {
        if other.0.is_some() {
            *self = self.joined(other);
        }
    }

    fn joined(&self, other: &Self) -> Self {
        let (Some(own), Some(theirs)) = (&self.0, &other.0) else { return Self(self.0.clone().or(other.0.clone())) };
        if own.id == theirs.id || own.covered_by.load(Relaxed) == theirs.id {
            return other.clone();
        } else if theirs.covered_by.load(Relaxed) == own.id {
            return self.clone();
        }
        let times = match (&own.times, &theirs.times) {
            (Some(a), Some(b)) if Arc::ptr_eq(a, b) || b.cover(a) => Some(Arc::clone(b)),
            (Some(a), Some(b)) if !a.cover(b) => {
                let mut both = Times::clone(a);
                both.join(b);
                Some(Arc::new(both))
            }
            (a, b) => a.clone().or(b.clone()),
        };
        let children = [0, 1].map(|side| own.children[side].joined(&theirs.children[side]));
        for (whole, part) in [(theirs, own), (own, theirs)] {
            if is_same(&whole.times, &times) && (0..2).all(|side| is_same(&whole.children[side].0, &children[side].0)) {
                part.covered_by.store(whole.id, Relaxed);
                return Self(Some(Arc::clone(whole)));
            }
        }
        Self::of(times, children)
    }
}

fn is_same<T>(a: &Option<Arc<T>>, b: &Option<Arc<T>>) -> bool {
    a.as_ref().map(Arc::as_ptr) == b.as_ref().map(Arc::as_ptr)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lanes::ALL;

    #[test]
    fn joins_in_any_order_keep_the_latest_time_of_each_cluster() {
        let mut rng = fastrand::Rng::with_seed(7);
        let mut versions = vec![(Remote::default(), [0u32; 40])];
        for _ in 0..2000 {
            let [(mut remote, mut wanted), (other, theirs)] =
                [(); 2].map(|()| versions[rng.usize(..versions.len())].clone());
            let (cluster, time, mut times) = (rng.usize(..40), rng.u32(..1000), Times::default());
            remote.join(&other);
            wanted = std::array::from_fn(|at| wanted[at].max(theirs[at]));
            if rng.bool() {
                times.advance(0, ALL, time);
                remote.join(&Remote::single(cluster as u32, times));
                wanted[cluster] = wanted[cluster].max(time);
            }
            assert_eq!(std::array::from_fn(|at| remote.get(at as u32).map_or(0, |times| times.floor(1))), wanted);
            versions.push((remote, wanted));
        }
    }
}
