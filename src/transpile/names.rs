//! Names that differ from all others, in Rust and in PTX.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{PtxModule, RegisterAllocator};

/// Rust's keywords, and the names that the generated code uses itself.
const RUST_WORDS: &str = "abstract as async await become box break const continue crate do dyn else enum extern false \
    final fn for gen if impl in let loop macro match mod move mut override priv pub ref return self static struct super \
    trait true try type typeof unsafe unsized use virtual where while yield addr b header kernel main module oxiptx";

pub(super) fn of_module(module: &PtxModule) -> FxHashSet<&str> {
    let variables = module.variables().map(|variable| variable.name.as_str());
    variables.chain(module.functions().map(|function| function.name.as_str())).collect()
}

pub(super) struct Names<'a> {
    /// Those of the module, which all of its functions share.
    outer: Option<&'a FxHashSet<&'a str>>,
    /// Each further name that is taken, with the last number that was put after it.
    taken: FxHashMap<String, u32>,
}

impl<'a> Names<'a> {
    pub(super) fn for_rust() -> Self {
        Self { outer: None, taken: RUST_WORDS.split_whitespace().map(|word| (word.to_owned(), 1)).collect() }
    }

    pub(super) fn within(outer: &'a FxHashSet<&'a str>) -> Self {
        Self { outer: Some(outer), taken: FxHashMap::default() }
    }

    pub(super) fn reserve(&mut self, name: &str) {
        self.taken.entry(name.to_owned()).or_insert(1);
    }

    fn unique(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while self.taken.contains_key(&name) || self.outer.is_some_and(|outer| outer.contains(name.as_str())) {
            let number = self.taken.entry(wanted.to_owned()).or_insert(1);
            *number += 1;
            name = format!("{wanted}_{number}");
        }
        self.reserve(&name);
        name
    }

    /// A Rust identifier like this PTX name.
    pub(super) fn identifier(&mut self, name: &str) -> String {
        const LONGEST: usize = 32;
        let words: Vec<&str> =
            name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let joined = words.join("_").to_ascii_lowercase();
        // Mangled names differ at their ends.
        let tail = &joined[joined.len().saturating_sub(LONGEST)..];
        let prefix = if tail.starts_with(|c: char| c.is_ascii_lowercase()) { "" } else { "v" };
        self.unique(&format!("{prefix}{tail}"))
    }

    /// A PTX name for something from a nested scope, which the builder does not have.
    pub(super) fn flattened(&mut self, name: &str) -> String {
        if RegisterAllocator::could_allocate(name) { self.unique(&format!("{name}_")) } else { self.unique(name) }
    }
}
