//! The names that C++ symbols have in their source.

use crate::error::Diagnostic;
use crate::text::{counted, did_you_mean, one_of, quoted};

/// Such as `turn<32, float>(float*)`. `None` if the symbol is not mangled.
pub(crate) fn demangled(symbol: &str) -> Option<String> {
    use std::fmt;

    /// A short symbol can stand for a name of any length, since its parts refer to each other.
    const LONGEST: usize = 1000;
    struct Bounded(String);
    impl fmt::Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.push_str(text);
            if self.0.len() > LONGEST { Err(fmt::Error) } else { Ok(()) }
        }
    }

    // The parser would also take a kernel called `f` for the type `float`.
    let symbol = cpp_demangle::Symbol::new(symbol.starts_with("_Z").then_some(symbol)?).ok()?;
    let mut name = Bounded(String::new());
    match symbol.structured_demangle(&mut name, &cpp_demangle::DemangleOptions::new().no_return_type()) {
        Ok(()) => Some(name.0),
        Err(_) => (name.0.len() > LONGEST).then(|| format!("{}…", &name.0[..name.0.floor_char_boundary(LONGEST)])),
    }
}

/// A function's name as its source has it, whether or not the symbol is mangled.
pub(crate) fn source_name(symbol: &str) -> String {
    demangled(symbol).unwrap_or_else(|| symbol.to_owned())
}

/// A variable's own name, without the function or the namespace around it.
pub(crate) fn variable_name(symbol: &str) -> String {
    let name = demangled(symbol).and_then(|path| path.rsplit("::").next().map(str::to_owned));
    // A variable of a function ends its symbol, after its length, even where the rest is too much to demangle.
    let last = || {
        let is_last = |&at: &usize| symbol[..at].ends_with(&format!("E{}", symbol.len() - at));
        (0..symbol.len())
            .filter(|&at| symbol.starts_with("_ZZ") && symbol.is_char_boundary(at))
            .rfind(is_last)
            .map(|at| symbol[at..].to_owned())
    };
    name.filter(|name| name.chars().all(|c| c.is_alphanumeric() || c == '_'))
        .or_else(last)
        .unwrap_or_else(|| symbol.to_owned())
}

/// A function's name as its source has it, without its parameters.
pub(crate) fn short_name(symbol: &str) -> String {
    split_brackets(&plain_name(symbol), '(', ')').0.to_owned()
}

/// Without the namespaces that have no name in the source.
fn plain_name(symbol: &str) -> String {
    let name = source_name(symbol).replace("(anonymous namespace)::", "").replace("<unnamed>::", "");
    name.strip_prefix("_INTERNAL_")
        .and_then(|rest| rest.split_once("::"))
        .map_or(name.as_str(), |(_, own)| own)
        .to_owned()
}

/// The types of a function's parameters, if its symbol tells them.
pub(crate) fn parameter_types(symbol: &str) -> Option<Vec<String>> {
    Some(split_list(split_brackets(&demangled(symbol)?, '(', ')').1?).into_iter().map(str::to_owned).collect())
}

/// The items between the commas that stand in no brackets.
pub(crate) fn split_list(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |c| {
        depth += i32::from("(<[{".contains(c)) - i32::from(")>]}".contains(c));
        c == ',' && depth <= 0
    };
    list.split(is_separator).map(str::trim).filter(|item| !item.is_empty()).collect()
}

/// The symbols that a user may mean by `written`: of those that match, the ones that match most closely.
pub(crate) fn meant_by<'a>(written: &str, symbols: &[&'a str]) -> Vec<&'a str> {
    let tight = |name: &str| name.replace(' ', "");
    let (wanted, signature) = (tight(&plain_name(written)), Signature::new(written));
    let scope = tight(split_brackets(split_brackets(&wanted, '(', ')').0, '<', '>').0);
    let is_like = |symbol: &str| {
        let (other, path) = (Signature::new(symbol), tight(split_brackets(&short_name(symbol), '<', '>').0));
        (path == scope || path.ends_with(&format!("::{scope}")))
            && signature.could_be(&other)
            && (signature.parameters.is_none() || signature.parameters == other.parameters)
    };
    let tests: [&dyn Fn(&str) -> bool; 4] =
        [&|it| it == written, &|it| tight(&plain_name(it)) == wanted, &|it| tight(&short_name(it)) == wanted, &is_like];
    let mut matches = tests.into_iter().map(|test| symbols.iter().copied().filter(|it| test(it)).collect::<Vec<_>>());
    matches.find(|found| !found.is_empty()).unwrap_or_default()
}

/// The shortest spelling by which [`meant_by`] finds just this symbol.
pub(crate) fn spelling(symbol: &str, symbols: &[&str]) -> String {
    let is_clear = |name: &String| meant_by(name, symbols) == [symbol];
    [short_name(symbol), plain_name(symbol)].into_iter().find(is_clear).unwrap_or_else(|| symbol.to_owned())
}

/// The one symbol that `written` means. `kind` says what they are.
pub(crate) fn choose<'a>(kind: &str, written: &str, symbols: &[&'a str]) -> Result<&'a str, Diagnostic> {
    const LISTED: usize = 20;
    let spelt = |some: &[&str]| some.iter().take(LISTED).map(|it| spelling(it, some)).collect::<Vec<_>>();
    match &meant_by(written, symbols)[..] {
        [symbol] => Ok(symbol),
        [] => {
            let known = spelt(symbols);
            let near = did_you_mean(written, known.iter().map(String::as_str).chain(symbols.iter().copied()));
            let help = near.or_else(|| known.first().map(|_| format!("use {}", one_of(&known))));
            Err(Diagnostic::error(format!("the module has no {kind} {}", quoted(written))).help(help))
        }
        several => Err(Diagnostic::error(format!("{} could be {}", quoted(written), counted(several.len(), kind)))
            .help(format!("use {}", one_of(spelt(several))))),
    }
}

/// A function's name in the parts in which demanglers can be compared, which they spell and shorten in their own ways.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Signature {
    /// Without its result's type and its namespaces.
    name: String,
    template_arguments: Option<Vec<String>>,
    parameters: Option<Vec<String>>,
}

impl Signature {
    /// Of a symbol, or of a name such as Nsight Compute's `void ns::scale<float, (int)32>(T1 *, int)`.
    pub(crate) fn new(written: &str) -> Self {
        let full = plain_name(written);
        let (rest, parameters) = split_brackets(full.trim(), '(', ')');
        let (rest, template_arguments) = split_brackets(rest, '<', '>');
        let name = rest.rsplit([' ', ':']).next().unwrap_or_default().to_owned();
        Self { name, template_arguments: template_arguments.map(plain_words), parameters: parameters.map(plain_words) }
    }

    /// Whether both could name one function, as far as their names and template arguments tell.
    pub(crate) fn could_be(&self, other: &Self) -> bool {
        let arguments = self.template_arguments.as_ref().zip(other.template_arguments.as_ref());
        self.name == other.name && arguments.is_none_or(|(mine, theirs)| mine == theirs)
    }
}

/// The text before the brackets that it ends in, and that within them.
fn split_brackets(text: &str, open: char, close: char) -> (&str, Option<&str>) {
    let mut depth = 0;
    let start = text.rfind(|c| {
        depth += i32::from(c == close) - i32::from(c == open);
        depth == 0
    });
    match start.filter(|_| text.ends_with(close)) {
        Some(start) => (&text[..start], Some(&text[start + 1..text.len() - 1])),
        None => (text, None),
    }
}

/// The names and numbers of a list, without casts, namespaces, `const` and the suffixes of numbers.
fn plain_words(list: &str) -> Vec<String> {
    let uncast: String = list.split('(').map(|part| part.split_once(')').map_or(part, |(_, rest)| rest)).collect();
    let words =
        uncast.split(|c: char| !c.is_alphanumeric() && !"_:-".contains(c)).filter_map(|it| it.rsplit(':').next());
    let plain = |word: &str| match word {
        "" | "const" | "void" => None,
        "false" | "true" => Some(u8::from(word == "true").to_string()),
        _ if word.starts_with(|c: char| c.is_ascii_digit()) => Some(word.trim_end_matches(['u', 'l', 'U', 'L']).into()),
        _ => Some(word.into()),
    };
    words.filter_map(plain).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_mangled_is_changed() {
        assert_eq!(demangled("_ZN4demo4turnILi32EfEEvPT0_").unwrap(), "demo::turn<32, float>(float*)");
        assert_eq!(["f", "gemm", "_Z", "_Z99t"].map(demangled), [None, None, None, None]);
        let variables = ["_ZZ9transposeE4tile", "_ZZN4demo4turnILi32EfEEvPT0_E4tile", "_ZN4demo4tileE", "tile"];
        assert_eq!(variables.map(variable_name), ["tile"; 4]);
    }

    #[test]
    fn a_symbol_is_found_by_its_name_in_the_source() {
        let symbols = [
            "_ZN4demo4flipIfEEvPT_",
            "_ZN4demo4flipIdEEvPT_",
            "_ZN1a3addEPf",
            "_ZN1b3addEPf",
            "_Z5scalePKf",
            "_Z5scalePKd",
            "flop",
        ];
        for (written, place) in
            [("demo::flip<float>", 0), ("flip< double >", 1), ("b::add", 3), ("scale(const double *)", 5), ("flop", 6)]
        {
            assert_eq!(choose("kernel", written, &symbols).unwrap(), symbols[place]);
        }
        assert_eq!(symbols.map(|it| choose("kernel", &spelling(it, &symbols), &symbols).unwrap()), symbols);
        let refusal = |written| choose("kernel", written, &symbols).unwrap_err().summary();
        assert_eq!(refusal("add"), "`add` could be 2 kernels; use a::add or b::add");
        assert!(refusal("c::add").starts_with("the module has no kernel"));
    }

    #[test]
    fn nsights_names_are_matched_with_symbols() {
        let symbol = Signature::new("_ZN4demo4turnILj32EfLb1EEEvPKT0_");
        for (name, wanted) in [
            ("turn", true),
            ("void demo::turn<32, float, 1>(const T2 *)", true),
            ("void turn<(unsigned int)32, float, (bool)1>(const float *)", true),
            ("void <unnamed>::turn<32u, float, true>(float const*)", true),
            ("void turn<64, float, 1>(const T2 *)", false),
            ("return_turn(float *)", false),
            (")>", false),
        ] {
            assert_eq!(symbol.could_be(&Signature::new(name)), wanted, "{name}");
        }
        assert_eq!(Signature::new("_Z5scalePKfi"), Signature::new("scale(const float *, int)"));
        assert_ne!(Signature::new("_Z5scalePKfi"), Signature::new("scale(const double *, int)"));
    }

    #[test]
    fn a_name_that_doubles_with_each_part_is_cut() {
        let digits = "0123456789ABCDEFGHIJKLMNOPQRSTUV".chars();
        let parts: String = digits.map(|part| format!("S_IS{part}_S{part}_E")).collect();
        let name = demangled(&format!("_Z1k1PIiiE{parts}")).unwrap();
        assert!(name.starts_with("k(P<int, int>, P<P<int") && name.ends_with('…') && name.len() < 1100, "{name}");
    }
}
