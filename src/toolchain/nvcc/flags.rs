//! The options of nvcc that a spec may give. Any other could make it run a program or write a file.

use crate::error::Diagnostic;
use crate::text::quoted;

const SWITCHES: [&str; 9] =
    ["G", "O0", "O1", "O2", "O3", "w", "use_fast_math", "restrict", "extra-device-vectorization"];
const TRUTH: &[&str] = &["true", "false"];
const CHOICES: [(&str, &[&str]); 5] = [
    ("std", &["c++11", "c++14", "c++17", "c++20", "c++23"]),
    ("ftz", TRUTH),
    ("prec-div", TRUTH),
    ("prec-sqrt", TRUTH),
    ("fmad", TRUTH),
];
/// They only let more programs compile.
const ALWAYS: [&str; 2] = ["expt-relaxed-constexpr", "extended-lambda"];
/// What they ask for is done anyway.
const NEEDLESS: [&str; 8] = [
    "g",
    "lineinfo",
    "generate-line-info",
    "expt-extended-lambda",
    "default-stream=per-thread",
    "lcuda",
    "lm",
    "lpthread",
];

/// All options for these, which may have one dash or two.
pub(super) fn checked(given: &[String]) -> Result<Vec<String>, Diagnostic> {
    let mut names = ALWAYS.map(str::to_owned).to_vec();
    for flag in given {
        let name = flag.trim().trim_start_matches('-').replacen(' ', "=", 1).replace("device-debug", "G");
        let is_choice = |(key, value)| CHOICES.iter().any(|&(known, values)| known == key && values.contains(&value));
        if SWITCHES.contains(&&*name) || name.split_once('=').is_some_and(is_choice) {
            names.push(name);
        } else if !ALWAYS.contains(&&*name) && !NEEDLESS.contains(&&*name) {
            let choices = CHOICES.iter().map(|(key, values)| format!("-{key}={}", values.join("|")));
            let known: Vec<_> = SWITCHES.iter().map(|name| format!("-{name}")).chain(choices).collect();
            let help = format!(
                "the chip, macros and headers have keys of their own; the other options are {}",
                known.join(" ")
            );
            return Err(
                Diagnostic::error(format!("{} is no option that is passed on to nvcc", quoted(flag))).help(help)
            );
        }
    }
    names.extend((!names.iter().any(|name| name == "G")).then(|| "lineinfo".to_owned()));
    Ok(names.iter().map(|name| format!("-{name}")).collect())
}

#[cfg(test)]
mod tests {
    use super::checked;

    #[test]
    fn only_options_that_run_and_write_nothing_are_passed_on() {
        let given = ["--use_fast_math", "--std c++20", "-lineinfo"].map(str::to_owned);
        assert_eq!(checked(&given).unwrap()[2..], ["-use_fast_math", "-std=c++20", "-lineinfo"]);
        for flag in ["-ccbin=sh", "-Xcompiler=-o", "-std=c++20;id", "-o", "--run", "-optf=x", "x.cu", ""] {
            assert!(checked(&[flag.to_owned()]).is_err(), "{flag}");
        }
    }
}
