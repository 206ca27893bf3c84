//! Names of targets and versions of PTX.

use std::fmt;
use std::str::FromStr;

use super::{SmVersion, card_names};
use crate::error::Diagnostic;
use crate::text::{one_of, quoted};

/// A version of the PTX language, as in `.version 8.6`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PtxVersion {
    /// The number before the dot.
    pub major: u8,
    /// The number after it.
    pub minor: u8,
}

impl PtxVersion {
    /// The newest version that this library knows.
    pub const LATEST: Self = Self::new(9, 5);
    pub(crate) const FIRST: Self = Self::new(1, 0);

    /// The version `major.minor`.
    pub const fn new(major: u8, minor: u8) -> Self {
        Self { major, minor }
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (major, minor) = text.split_once('.')?;
        Some(Self::new(major.parse().ok()?, minor.parse().ok()?))
    }

    /// The first CUDA toolkit that reads it, such as `12.8`. `None` before PTX 6.0, and for versions not known here.
    pub(crate) fn toolkit(self) -> Option<String> {
        let (major, minor) = match (self.major, self.minor) {
            _ if !self.exists() => return None,
            (6, minor @ ..=2) => (9, minor),
            (6, minor) => (10, minor - 3),
            // From 12.6, which had no PTX of its own, the toolkit is one ahead.
            (8, minor @ 6..) => (12, minor + 1),
            (major @ 7.., minor) => (major + 4, minor),
            _ => return None,
        };
        Some(format!("{major}.{minor}"))
    }

    /// Whether NVIDIA has released this version, as far as this library knows.
    pub(crate) fn exists(self) -> bool {
        const LAST_MINOR: [u8; 9] = [5, 3, 2, 3, 1, 5, 8, 8, PtxVersion::LATEST.minor];
        LAST_MINOR.get(usize::from(self.major).wrapping_sub(1)).is_some_and(|&last| self.minor <= last)
    }
}

impl fmt::Display for PtxVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// The suffix of a target. Each adds instructions to the one before and runs on fewer chips.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Variant {
    /// This chip and all later ones.
    Plain,
    /// `f`: this chip and the later ones of its family.
    Family,
    /// `a`: this chip alone.
    Specific,
}

/// What a `.target` directive names. Unlike [`SmVersion`], it can be a chip before Turing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Target {
    pub(crate) number: u16,
    pub(crate) variant: Variant,
}

impl Target {
    /// Reads `80`, `90a` or `100f`.
    pub(crate) fn from_digits(text: &str) -> Option<Self> {
        let (digits, variant) = match text.as_bytes().last()? {
            b'a' => (&text[..text.len() - 1], Variant::Specific),
            b'f' => (&text[..text.len() - 1], Variant::Family),
            _ => (text, Variant::Plain),
        };
        let number = digits.parse().ok().filter(|_| !digits.starts_with(['+', '0']))?;
        Some(Self { number, variant })
    }

    /// The same target, if it is sm_75 or later and known.
    pub fn sm(self) -> Option<SmVersion> {
        // sm_101 is the name that sm_110 had before PTX 9.0.
        let renamed = Self { number: if self.number == 101 { 110 } else { self.number }, ..self };
        SmVersion::ALL.iter().copied().find(|sm| sm.target() == renamed)
    }

    /// The first version of PTX with this target, or `None` if there is no such target.
    pub fn first_version(self) -> Option<PtxVersion> {
        let (major, minor) = match (self.number, self.variant) {
            (101, Variant::Family) => (8, 8),
            (101, _) => (8, 6),
            (10 | 11, Variant::Plain) => (1, 0),
            (12 | 13, Variant::Plain) => (1, 2),
            (20 | 21, Variant::Plain) => (2, 0),
            (30, Variant::Plain) => (3, 0),
            (35, Variant::Plain) => (3, 1),
            (32 | 50, Variant::Plain) => (4, 0),
            (37 | 52, Variant::Plain) => (4, 1),
            (53, Variant::Plain) => (4, 2),
            (60..=62, Variant::Plain) => (5, 0),
            (70, Variant::Plain) => (5, 1),
            (72, Variant::Plain) => (6, 1),
            _ => return self.sm().map(SmVersion::first_version),
        };
        Some(PtxVersion::new(major, minor))
    }

    /// Whether code written for this target can run on `chip`.
    pub fn runs_on(self, chip: SmVersion) -> bool {
        let number = self.sm().map_or(self.number, SmVersion::number);
        match self.variant {
            Variant::Plain => chip.number() >= number,
            Variant::Family => chip.number() >= number && chip.number() / 10 == number / 10,
            Variant::Specific => chip.number() == number,
        }
    }
}

impl From<SmVersion> for Target {
    fn from(sm: SmVersion) -> Self {
        sm.target()
    }
}

impl Target {
    /// What follows the number in its name.
    pub(crate) const fn suffix(self) -> &'static str {
        ["", "f", "a"][self.variant as usize]
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}{}", self.number, self.suffix())
    }
}

impl SmVersion {
    /// The compute capability without its dot: 90 for both `Sm90` and `Sm90a`.
    pub const fn number(self) -> u16 {
        self.target().number
    }

    /// One plain target for each chip, oldest first.
    pub fn chips() -> impl DoubleEndedIterator<Item = Self> + Clone {
        Self::ALL.iter().copied().filter(|sm| sm.target().variant == Variant::Plain)
    }

    /// The plain target of the same chip.
    pub fn plain(self) -> Self {
        Target { variant: Variant::Plain, ..self.target() }.sm().unwrap_or(self)
    }

    /// The `a` target of the same chip, which has all of its instructions. A chip without one gives itself.
    pub(crate) fn specific(self) -> Self {
        Target { variant: Variant::Specific, ..self.target() }.sm().unwrap_or(self)
    }

    /// A well-known product with this chip.
    pub fn product(self) -> Option<&'static str> {
        self.figures().cards.first().copied()
    }
}

impl fmt::Display for SmVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.target().fmt(f)
    }
}

impl serde::Serialize for SmVersion {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl FromStr for SmVersion {
    type Err = Diagnostic;

    /// Reads `80`, `8.0`, `90a`, `sm_100a`, `compute_80`, or a card as people and `nvidia-smi` call it, such as `h100`,
    /// `4090` or `NVIDIA RTX A6000`. Letter case does not count.
    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let name = text.to_lowercase().replace([' ', '_', '-', '.'], "");
        let digits = name.strip_prefix("sm").or(name.strip_prefix("compute")).unwrap_or(&name);
        if let Some(sm) = Target::from_digits(digits).and_then(Target::sm) {
            return Ok(sm);
        }
        let unknown = |help: String| Diagnostic::error(format!("unknown target {}", quoted(text))).help(help);
        let Some(number) = card_names::chip_of(text).map_err(unknown)? else {
            let numbers = one_of(Self::chips().map(Self::number));
            let near = card_names::nearest_name(text).filter(|_| Target::from_digits(digits).is_none());
            return Err(unknown(near.map_or_else(
                || {
                    format!(
                        "use {numbers}, with `a` from 90 on or `f` from 100 on if you need them, or a card such as h100"
                    )
                },
                |product| format!("did you mean `{product}`?"),
            )));
        };
        Target { number, variant: Variant::Plain }.sm().ok_or_else(|| {
            let help = "its PTX can be checked and run for a later chip, such as 75".to_owned();
            Diagnostic::error(format!("{} is sm_{number}, and the chips here begin at sm_75", quoted(text))).help(help)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn targets_are_read_as_people_write_them() {
        for text in ["80", "8.0", "sm_80", "SM80", "compute_80", "A100", " a100 "] {
            assert_eq!(text.parse(), Ok(SmVersion::Sm80), "{text}");
        }
        assert_eq!("rtx-4090".parse(), Ok(SmVersion::Sm89));
        for &sm in SmVersion::ALL {
            assert_eq!(sm.to_string().parse(), Ok(sm));
        }
        for text in ["", "70", "80a", "90f", "sm_", "é"] {
            assert!(text.parse::<SmVersion>().is_err(), "{text}");
        }
    }

    #[test]
    fn cards_are_read_as_people_and_nvidia_smi_name_them() {
        for (number, names) in [
            (
                75,
                "Tesla T4|NVIDIA T400 4GB|GeForce GTX 1660 SUPER|2080ti|Quadro RTX 6000|Quadro RTX 4000|TITAN RTX|Turing",
            ),
            (80, "NVIDIA A100-SXM4-40GB|A100 80GB PCIe MIG 1g.10gb|A 100|a30|GPU 0: NVIDIA A800 (UUID: GPU-a10-4090)"),
            (86, "rtx a6000|RTXA4000|NVIDIA RTX A2000 12GB|NVIDIA A10G|A2|RTX 3050 Ti Laptop GPU|RTX 2050|ampere a40"),
            (87, "jetson orin|Jetson AGX Orin 64GB|Orin (nvgpu)|Jetson Orin Nano"),
            (89, "4090|NVIDIA GeForce RTX 4070 Ti SUPER|RTX 4090D|NVIDIA RTX 6000 Ada Generation|rtx6000ada|L20|AD102"),
            (90, "NVIDIA H100 80GB HBM3|H100 NVL|h100sxm|NVIDIA GH200 480GB|H20-3e|Grace Hopper"),
            (100, "NVIDIA B200|GB200 NVL72|Blackwell|DGX B200"),
            (103, "NVIDIA B300 SXM6 AC|Blackwell Ultra"),
            (110, "NVIDIA Thor|Jetson AGX Thor|Jetson T5000"),
            (120, "5060ti|RTX 5090 D|NVIDIA RTX PRO 6000 Blackwell Server Edition|RTX PRO 4000|RTX 6000 Blackwell"),
            (121, "dgx spark|NVIDIA GB10"),
        ] {
            names.split('|').for_each(|name| assert_eq!(name.parse().map(SmVersion::number), Ok(number), "{name}"));
        }
        for (name, wanted) in [
            ("Tesla V100-SXM2-16GB", "is sm_70"),
            ("GeForce GTX 1080 Ti", "is sm_61"),
            ("RTX 6000", "several generations"),
            ("a100 or h100", "sm_80 and sm_90"),
            ("gh201", "did you mean `GH200`"),
            ("RTX 6090", "did you mean"),
            ("A1000000", "use 75"),
        ] {
            let problem = name.parse::<SmVersion>().unwrap_err().summary();
            assert!(problem.contains(wanted), "{name}: {problem}");
        }
    }

    #[test]
    fn suffixes_narrow_where_code_runs() {
        assert!(SmVersion::Sm80.target().runs_on(SmVersion::Sm120));
        assert!(SmVersion::Sm100f.target().runs_on(SmVersion::Sm103));
        assert!(!SmVersion::Sm100f.target().runs_on(SmVersion::Sm110));
        assert!(!SmVersion::Sm90a.target().runs_on(SmVersion::Sm100));
    }
}
