//! Text as users save and type it: decoding, safe display, and suggestions for near misses.

use std::borrow::Cow;

/// How a file's characters were stored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Encoding {
    #[default]
    Utf8,
    Utf8WithMark,
    Utf16Little,
    Utf16Big,
    /// Not valid UTF-8, so read as one character for each byte, which loses nothing.
    Latin1,
}

/// What has to be remembered to save a file the way it came.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct FileFormat {
    pub(crate) encoding: Encoding,
    pub(crate) crlf: bool,
    pub(crate) trailing_nul: bool,
}

/// The text of a file, with `\n` line ends and no byte-order mark or trailing NUL.
pub(crate) fn decode(bytes: &[u8]) -> (String, FileFormat) {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.chunks_exact(2).map(|pair| unit([pair[0], pair[1]])).collect::<Vec<_>>())
    };
    let (mut text, encoding) = match bytes {
        [0xff, 0xfe, rest @ ..] => (utf16(rest, u16::from_le_bytes), Encoding::Utf16Little),
        [0xfe, 0xff, rest @ ..] => (utf16(rest, u16::from_be_bytes), Encoding::Utf16Big),
        [1..=255, 0, 1..=255, 0, ..] => (utf16(bytes, u16::from_le_bytes), Encoding::Utf16Little),
        [0, 1..=255, 0, 1..=255, ..] => (utf16(bytes, u16::from_be_bytes), Encoding::Utf16Big),
        [0xef, 0xbb, 0xbf, rest @ ..] => (String::from_utf8_lossy(rest).into_owned(), Encoding::Utf8WithMark),
        _ => match std::str::from_utf8(bytes) {
            Ok(text) => (text.to_owned(), Encoding::Utf8),
            Err(_) => (bytes.iter().map(|&byte| char::from(byte)).collect(), Encoding::Latin1),
        },
    };
    // 0x1a is the end-of-file mark that DOS tools append.
    let length = text.trim_end_matches(['\0', '\x1a']).len();
    let trailing_nul = length < text.len();
    text.truncate(length);
    let mut crlf = false;
    if text.contains('\r') {
        crlf = text.contains("\r\n");
        text = text.replace("\r\n", "\n").replace('\r', "\n");
    }
    (text, FileFormat { encoding, crlf, trailing_nul })
}

impl FileFormat {
    /// The bytes of `text` in this format. Text that Latin-1 cannot hold is saved as UTF-8.
    #[cfg(any(feature = "app", test))]
    pub(crate) fn encode(self, text: &str) -> Vec<u8> {
        let text = if self.crlf { text.replace('\n', "\r\n") } else { text.to_owned() };
        let marked = || "\u{feff}".chars().chain(text.chars()).collect::<String>();
        match self.encoding {
            Encoding::Utf8WithMark => marked().into_bytes(),
            Encoding::Utf16Little => marked().encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Encoding::Utf16Big => marked().encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Encoding::Latin1 if text.chars().all(|c| u32::from(c) < 256) => text.chars().map(|c| c as u8).collect(),
            Encoding::Utf8 | Encoding::Latin1 => text.into_bytes(),
        }
    }
}

/// Whether a terminal would act on this character instead of showing it.
pub(crate) fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line that is safe to send to a terminal.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return Cow::Borrowed(text);
    }
    Cow::Owned(text.replace('\t', "    ").replace(is_unprintable, "\u{fffd}"))
}

/// A user's text in backquotes for a message, cut short if it is long.
pub(crate) fn quoted(text: &str) -> String {
    Quoted(text).to_string()
}

/// The same, which costs nothing until a message needs it.
pub(crate) struct Quoted<'a>(pub(crate) &'a str);

impl std::fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        const SHOWN_BYTES: usize = 120;
        let shown = &self.0[..self.0.floor_char_boundary(SHOWN_BYTES)];
        write!(f, "`{}{}`", printable(shown), if shown.len() < self.0.len() { "..." } else { "" })
    }
}

/// The candidate that `word` most likely misspells.
pub(crate) fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let lower = word.to_lowercase();
    let allowed = (word.len() / 3).clamp(1, 3);
    candidates
        .into_iter()
        .filter(|candidate| *candidate != word && candidate.len().abs_diff(word.len()) <= allowed && word.len() < 256)
        .map(|candidate| (strsim::osa_distance(&lower, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, _)| distance <= allowed)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}

/// A suggestion for a misspelt `word`, if a candidate is near.
pub(crate) fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    nearest(word, candidates).map(|found| format!("did you mean {}?", quoted(found)))
}

/// "a, b or c".
pub(crate) fn one_of<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match items.pop() {
        Some(last) if items.is_empty() => last,
        Some(last) => format!("{} or {last}", items.join(", ")),
        None => String::new(),
    }
}

/// "1 register", "4 registers".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_format_reads_alike_and_is_saved_as_it_came() {
        use Encoding::*;
        let text = "# caf\u{e9}\nsm = 80\n";
        for encoding in [Utf8, Utf8WithMark, Utf16Little, Utf16Big, Latin1] {
            for crlf in [false, true] {
                let format = FileFormat { encoding, crlf, trailing_nul: false };
                assert_eq!(decode(&format.encode(text)), (text.to_owned(), format));
            }
        }
        assert_eq!(decode(b"a\rb\0\0").0, "a\nb");
        assert_eq!(decode(b"a\0b\0").0, "ab");
    }

    #[test]
    fn escapes_never_reach_the_terminal() {
        assert_eq!(printable("a\x1b[2J\u{9b}\tb"), "a\u{fffd}[2J\u{fffd}    b");
    }

    #[test]
    fn only_near_misses_are_suggested() {
        assert_eq!(nearest("tile_mm", ["tile_k", "tile_m"]), Some("tile_m"));
        assert_eq!(nearest("colour", ["tile_k", "tile_m"]), None);
    }
}
