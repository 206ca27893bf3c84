//! What can be read off CUDA source without a compiler. It answers only where the text leaves no doubt.

use std::cell::Cell;

use crate::error::Diagnostic;
use crate::launch::expression::{evaluate, is_in_name};
use crate::launch::{Launch, Numbers};
use crate::names::{short_name, split_list};
use crate::toolchain::nvcc::defined_by;

/// Each name that is looked up costs a pass over the text.
const MOST_LOOKUPS: u32 = 64;
/// No statement that is of use here is longer.
const MOST_STATEMENT_BYTES: usize = 4096;
const SIZES: [(&[&str], u8); 5] = [
    (&["char"], 1),
    (&["half", "__half", "short", "__nv_bfloat16"], 2),
    (&["float", "int", "unsigned", "uint32_t", "int32_t"], 4),
    (&["double", "float2", "uint64_t", "int64_t"], 8),
    (&["float4", "int4"], 16),
];

/// Without its comments and strings, and with its lines.
pub(super) struct SourceText {
    text: String,
    lookups: Cell<u32>,
}

pub(super) struct WrittenLaunch {
    pub(super) block: [u32; 3],
    pub(super) dynamic_shared: Option<u32>,
    pub(super) line: usize,
}

/// What stands between the bracket that `text` starts with and its partner.
fn bracketed(text: &str) -> Option<&str> {
    let (mut depth, text) = (0, &text[..text.floor_char_boundary(MOST_STATEMENT_BYTES)]);
    let end = text.find(|c| {
        depth += i32::from("({".contains(c)) - i32::from(")}".contains(c));
        depth <= 0
    });
    text.strip_prefix(['(', '{'])?.get(..end?.checked_sub(1)?)
}

fn last_word(text: &str) -> &str {
    let text = text.trim_end();
    &text[text.trim_end_matches(is_in_name).len()..]
}

fn own_name(symbol: &str) -> String {
    last_word(short_name(symbol).split('<').next().unwrap_or_default()).to_owned()
}

impl SourceText {
    pub(super) fn new(mut source: &str) -> Self {
        let mut text = String::with_capacity(source.len());
        while let Some(start) = source.find(['/', '"']) {
            text += &source[..start];
            source = &source[start..];
            let end = |mark: &str, after: usize| {
                source[after..].find(mark).map_or(source.len(), |at| after + at + mark.len())
            };
            let skipped = match source.as_bytes() {
                [b'/', b'/', ..] => end("\n", 2),
                [b'/', b'*', ..] => end("*/", 2),
                [b'"', ..] => source[1..].find(['"', '\n']).map_or(source.len(), |at| at + 2),
                _ => 0,
            };
            text.push(if skipped == 0 { '/' } else { ' ' });
            text.extend(source[..skipped].matches('\n'));
            source = &source[skipped.max(1)..];
        }
        Self { text: text + source, lookups: Cell::new(0) }
    }

    /// The text before and after each place at which a word stands.
    fn around<'a>(&'a self, word: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let sides = self.text.match_indices(word).map(|(at, _)| (&self.text[..at], &self.text[at + word.len()..]));
        sides.filter(|(before, after)| !before.ends_with(is_in_name) && !after.starts_with(is_in_name))
    }

    /// The type and the name of each parameter of a kernel.
    pub(super) fn parameters_of(&self, symbol: &str, count: usize) -> Option<Vec<(String, String)>> {
        let is_kernel = |before: &str| before.rsplit([';', '}']).next().is_some_and(|head| head.contains("__global__"));
        let name = own_name(symbol);
        let lists = self.around(&name).take(MOST_LOOKUPS as usize).filter(|(before, _)| is_kernel(before));
        let list = lists
            .filter_map(|(_, after)| bracketed(after.trim_start()))
            .map(split_list)
            .filter(|it| it.len() == count)
            .last()?;
        let parameter = |text: &str| {
            let (head, is_array) = (text.split(['=', '[']).next().unwrap_or_default().trim_end(), text.contains('['));
            let name = last_word(head);
            (
                format!("{}{}", head[..head.len() - name.len()].trim_end(), if is_array { "*" } else { "" }),
                name.to_owned(),
            )
        };
        Some(list.into_iter().map(parameter).collect())
    }

    /// If every `<<<>>>` of the kernel has the same constant block.
    pub(super) fn launch_of(&self, symbol: &str, numbers: &Numbers) -> Option<WrittenLaunch> {
        let name = own_name(symbol);
        let mut launches = self.around(&name).take(MOST_LOOKUPS as usize).filter_map(|(before, after)| {
            let (arguments, rest) =
                after[..after.floor_char_boundary(MOST_STATEMENT_BYTES)].split(';').next()?.split_once("<<<")?;
            (arguments.trim().is_empty() || arguments.trim_start().starts_with('<'))
                .then_some((before, rest.split_once(">>>")?.0))
        });
        let read = |(before, values): (&str, &str)| {
            // Shifts would count as brackets.
            let values = values.replace("<<", "«").replace(">>", "»");
            let values: Vec<_> =
                split_list(&values).iter().map(|it| it.replace('«', "<<").replace('»', ">>")).collect();
            let block = self
                .extents(values.get(1)?, numbers)
                .filter(|&it| Launch::new([1; 3], it).shape_flaw(None).is_none())?;
            let dynamic_shared = values.get(2).map_or(Some(0), |bytes| self.count(bytes, numbers));
            Some(WrittenLaunch { block, dynamic_shared, line: before.matches('\n').count() + 1 })
        };
        let first = read(launches.next()?)?;
        launches.try_fold(first, |first, other| {
            let other = read(other).filter(|other| other.block == first.block)?;
            Some(WrittenLaunch {
                dynamic_shared: first.dynamic_shared.filter(|&it| Some(it) == other.dynamic_shared),
                ..first
            })
        })
    }

    fn extents(&self, text: &str, numbers: &Numbers) -> Option<[u32; 3]> {
        let text = text.trim();
        if let Some(list) = bracketed(text.strip_prefix("dim3").unwrap_or(text).trim_start())
            .filter(|it| text.starts_with("dim3") || it.contains(','))
        {
            let counts = split_list(list).into_iter().map(|it| self.count(it, numbers)).collect::<Option<Vec<_>>>()?;
            return Some(std::array::from_fn(|axis| counts.get(axis).copied().unwrap_or(1)));
        }
        match self.count(text, numbers) {
            Some(threads) => Some([threads, 1, 1]),
            None => self.extents(&self.definition(Some(text).filter(|it| it.chars().all(is_in_name))?)?, numbers),
        }
    }

    fn count(&self, text: &str, numbers: &Numbers) -> Option<u32> {
        let mut text = text.to_owned();
        for (name, size) in SIZES.iter().flat_map(|(names, size)| names.iter().map(move |name| (name, size))) {
            text = text.replace(&format!("sizeof({name})"), &size.to_string());
        }
        // C would round each quotient, so only one that comes last and is whole can be trusted.
        if text.matches('/').count() > 1 || text.split_once('/').is_some_and(|(_, rest)| rest.contains(['*', '+', '<']))
        {
            return None;
        }
        let value = |name: &str| {
            let given = numbers.iter().find(|(known, _)| known == name).map(|&(_, value)| value);
            given.or_else(|| self.count(&self.definition(name)?, numbers).map(f64::from)).ok_or(Diagnostic::error(""))
        };
        let number = evaluate(&text, &value).ok().filter(|number| number.fract() == 0.0)?;
        u32::try_from(number as i64).ok()
    }

    /// The one value that the text ever gives a name.
    fn definition(&self, name: &str) -> Option<String> {
        (self.lookups.replace(self.lookups.get() + 1) < MOST_LOOKUPS && !name.is_empty()).then_some(())?;
        let macros = self.text.lines().filter_map(defined_by).filter(|(known, _)| *known == name);
        let mut values: Vec<_> = macros.map(|(_, value)| Some(value.to_owned())).collect();
        for (before, after) in self.around(name) {
            let after = after.trim_start();
            let rest =
                after[..after.floor_char_boundary(MOST_STATEMENT_BYTES)].trim_start_matches(['.', 'x', 'y', 'z', ' ']);
            let changes = ["+=", "-=", "*=", "/=", "<<=", ">>=", "++", "--"].iter().any(|it| rest.starts_with(it));
            let assigns = rest.starts_with('=') && !rest.starts_with("==");
            let is_parameter = ["int", "unsigned", "dim3", "size_t"].contains(&last_word(before))
                && after.starts_with([',', ')', ';']);
            if changes
                || is_parameter
                || (assigns && after.starts_with('.'))
                || before.ends_with(['&'])
                || before.ends_with("++")
            {
                return None;
            } else if assigns {
                values.push(rest[1..].split(';').next().and_then(|it| split_list(it).first().map(|&it| it.to_owned())));
            } else if let Some(list) =
                bracketed(after).filter(|_| last_word(before) == "dim3" || before.trim_end().ends_with(','))
            {
                values.push(Some(format!("dim3({list})")));
            }
        }
        values.dedup();
        if values.len() == 1 { values.pop()? } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch(host: &str) -> Option<([u32; 3], Option<u32>)> {
        let launch = SourceText::new(host).launch_of("_Z1kPf", &vec![("P".to_owned(), 8.0)])?;
        Some((launch.block, launch.dynamic_shared))
    }

    #[test]
    fn a_block_is_read_only_where_it_is_constant() {
        for (host, block, shared) in [
            ("k<<<1, dim3(16, 4)>>>(a);", [16, 4, 1], Some(0)),
            (
                "#define T 32 // lanes\nconst int n = T * 2; k<float><<<(m + n - 1) / n, n, n * sizeof(float)>>>(a);",
                [64, 1, 1],
                Some(256),
            ),
            ("dim3 grid(m), block(P, P); k<<<grid, block, bytes>>>(a); /* k<<<1, 2>>>(a); */", [8, 8, 1], None),
            ("k<<<1, 1 << 7>>>(a); puts(\"k<<<1, 2>>>\"); k<<<2, 128>>>(a); kk<<<1, 2>>>(a);", [128, 1, 1], Some(0)),
        ] {
            assert_eq!(launch(host), Some((block, shared)), "{host}");
        }
        for host in [
            "k<<<1, 32>>>(a); k<<<1, 64>>>(a);",
            "for (int n = 32; n < 512; n *= 2) k<<<1, n>>>(a);",
            "int n = 32; scanf(f, &n); k<<<1, n>>>(a);",
            "dim3 b(8, 8); b.y = 4; k<<<1, b>>>(a);",
            "int n = 8; void f(int n) { k<<<1, n>>>(a); }",
            "#define A B\n#define B A\nk<<<1, A>>>(a);",
            "k<<<1, 100 / 8 * 8>>>(a);",
            "k<<<1, 2048>>>(a);",
        ] {
            assert_eq!(launch(host), None, "{host}");
        }
    }

    #[test]
    fn damaged_source_gives_a_legal_block_or_none() {
        let whole = "#define T 32\n__global__ void k(float* a, int n[2]) {} /* é */ const int n = T << 1;
            dim3 b(n, 2); k<float><<<(m + 1) / n, b, n * sizeof(float)>>>(a, \"x\"); // end";
        let (mut rng, mut found) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..5000 {
            let mut chars: Vec<_> = whole.chars().collect();
            for _ in 0..rng.u8(1..4) {
                let [to, from] = [(); 2].map(|()| rng.usize(..chars.len()));
                if rng.bool() { chars[to] = chars[from] } else { _ = chars.remove(to) }
            }
            let text = String::from_iter(chars);
            SourceText::new(&text).parameters_of("_Z1kPf", 2).inspect(|named| assert_eq!(named.len(), 2));
            found += launch(&text).inspect(|(block, _)| assert!(block.iter().product::<u32>() <= 1024)).iter().count();
        }
        assert!((500..4900).contains(&found), "{found}");
    }

    #[test]
    fn parameters_have_their_names() {
        let text = SourceText::new(
            "void k(int);\ntemplate <class T> __global__ void k(const T* __restrict__ in, float out[], int n = 4) {}",
        );
        let named = text.parameters_of("_Z1kIfEvPKT_Pfi", 3).unwrap();
        assert_eq!(
            named.iter().map(|(ty, name)| format!("{ty}|{name}")).collect::<Vec<_>>(),
            ["const T* __restrict__|in", "float*|out", "int|n"]
        );
    }
}
