//! Users' names and text in source code, where they must stay names and text.

/// What C++, Python, Rust or a launcher itself has a use for, in lower case and without a digit.
const TAKEN: &str = "abstract alignas alignof and arguments as asm assert async auto await become bitand bitor block blocks bool box break case \
    catch char check class compl concept const constexpr context continue crate ctypes decltype def default del delete do double \
    driver dyn elif else enum errno except explicit export extern false final finally float fn for friend from function functools \
    gen global goto grid if impl import importlib in inline int is lambda let linux long loop macro match math min mod move mut \
    mutable oxiptx \
    namespace new noexcept nonlocal not nullptr operator or override pass priv private problem protected pub public raise ref \
    register requires restrict result return scratch self short signed sizeof sizes sms static stderr stdin stdout stream struct \
    super switch sys template this throw trait true try tuple type typedef typeid typename typeof union unix unsafe unsigned \
    unsized use using virtual void volatile where while with xor yield";

/// With `_` for all that a name cannot have.
pub(super) fn plain(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect()
}

/// The name itself if that is surely free in every language, and else one with the array's number.
pub(super) fn identifier(name: &str, number: usize) -> String {
    let is_plain = name.starts_with(|c: char| c.is_ascii_lowercase()) && plain(name).to_lowercase() == name;
    let has_suffix = name.rsplit_once('_').is_some_and(|(_, last)| {
        last.chars().all(|c| c.is_ascii_digit()) || ["t", "cast", "eq", "local", "assert"].contains(&last)
    });
    match is_plain && !has_suffix && !TAKEN.split(' ').any(|word| word == name) {
        true => name.to_owned(),
        false => format!(
            "array_{}_{number}",
            plain(name).to_lowercase().split('_').filter(|it| !it.is_empty()).collect::<Vec<_>>().join("_")
        ),
    }
}

/// One line, for a string in double quotes or a comment. PTX has other characters only in comments and file names.
pub(super) fn escaped(line: &str) -> String {
    let escape = |c: char| match c {
        '\\' | '"' => format!("\\{c}"),
        ' '..='~' => c.to_string(),
        '\t' => " ".to_owned(),
        _ => "_".to_owned(),
    };
    line.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_becomes_a_keyword_a_macro_or_another_name() {
        let names = ["x", "scale_a", "class", "EOF", "a b", "a_b", "size_t", "array_class_2"];
        let written: Vec<_> = names.iter().enumerate().map(|(number, name)| identifier(name, number)).collect();
        let wanted = [
            "x",
            "scale_a",
            "array_class_2",
            "array_eof_3",
            "array_a_b_4",
            "a_b",
            "array_size_t_6",
            "array_array_class_2_7",
        ];
        assert_eq!(written, wanted);
        assert_eq!(escaped("\"\"\"\\\u{1b}é"), r#"\"\"\"\\__"#);
    }
}
