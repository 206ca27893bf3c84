//! Names of targets and versions of PTX.

use std::fmt;
use std::str::FromStr;

use crate::error::Diagnostic;
use crate::text::{nearest, one_of, quoted};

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

macro_rules! targets {
    ($($name:ident $number:literal $variant:ident $major:literal $minor:literal;)+) => {
        /// A target that ptxas knows, from Turing on.
        ///
        /// Targets have no order, because they are not a ladder: `Sm90a` has instructions that `Sm100` lacks.
        /// Ask [`SmVersion::capabilities`] instead.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum SmVersion {
            $(#[doc = concat!("Compute capability ", $number, ", ", stringify!($variant), " instruction set.")] $name,)+
        }

        impl SmVersion {
            /// Every target.
            pub const ALL: &[Self] = &[$(Self::$name,)+];

            /// The same as a `.target` directive.
            pub const fn target(self) -> Target {
                match self { $(Self::$name => Target { number: $number, variant: Variant::$variant },)+ }
            }

            /// The first version of PTX with this target.
            pub const fn first_version(self) -> PtxVersion {
                match self { $(Self::$name => PtxVersion::new($major, $minor),)+ }
            }
        }
    };
}

targets! {
    Sm75 75 Plain 6 3;
    Sm80 80 Plain 7 0; Sm86 86 Plain 7 1; Sm87 87 Plain 7 4; Sm88 88 Plain 9 0; Sm89 89 Plain 7 8;
    Sm90 90 Plain 7 8; Sm90a 90 Specific 8 0;
    Sm100 100 Plain 8 6; Sm100f 100 Family 8 8; Sm100a 100 Specific 8 6;
    Sm103 103 Plain 8 8; Sm103f 103 Family 8 8; Sm103a 103 Specific 8 8;
    Sm107 107 Plain 9 4; Sm107f 107 Family 9 4; Sm107a 107 Specific 9 4;
    Sm110 110 Plain 9 0; Sm110f 110 Family 9 0; Sm110a 110 Specific 9 0;
    Sm120 120 Plain 8 7; Sm120f 120 Family 8 8; Sm120a 120 Specific 8 7;
    Sm121 121 Plain 8 8; Sm121f 121 Family 8 8; Sm121a 121 Specific 8 8;
}

/// Products and architectures by name. The first of each chip is shown beside its number.
const PRODUCTS: &[(SmVersion, &[&str])] = &[
    (SmVersion::Sm75, &["T4", "Turing", "RTX 2060", "RTX 2070", "RTX 2080"]),
    (SmVersion::Sm80, &["A100", "Ampere", "A30", "A800"]),
    (SmVersion::Sm86, &["RTX 3090", "A10", "A10G", "A40", "A6000", "RTX 3060", "RTX 3070", "RTX 3080"]),
    (SmVersion::Sm87, &["Orin"]),
    (SmVersion::Sm89, &["RTX 4090", "Ada", "L4", "L40", "L40S", "RTX 4060", "RTX 4070", "RTX 4080"]),
    (SmVersion::Sm90, &["H100", "Hopper", "H200", "H800", "H20", "GH200"]),
    (SmVersion::Sm100, &["B200", "Blackwell", "B100", "GB200"]),
    (SmVersion::Sm103, &["B300", "GB300"]),
    (SmVersion::Sm110, &["Thor"]),
    (SmVersion::Sm120, &["RTX 5090", "RTX 5060", "RTX 5070", "RTX 5080"]),
    (SmVersion::Sm121, &["GB10"]),
];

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

    /// A well-known product with this chip.
    pub fn product(self) -> Option<&'static str> {
        PRODUCTS.iter().find(|(sm, _)| *sm == self.plain()).map(|(_, names)| names[0])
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

    /// Reads `80`, `8.0`, `90a`, `sm_100a`, `compute_80` or a product such as `h100`, in any letter case.
    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let squeeze = |text: &str| text.to_lowercase().replace([' ', '_', '-', '.'], "");
        let name = squeeze(text);
        let digits = name.strip_prefix("sm").or(name.strip_prefix("compute")).unwrap_or(&name);
        let by_product = || PRODUCTS.iter().find(|(_, names)| names.iter().any(|product| squeeze(product) == name));
        Target::from_digits(digits).and_then(Target::sm).or_else(|| by_product().map(|&(sm, _)| sm)).ok_or_else(|| {
            let products = PRODUCTS.iter().flat_map(|(_, names)| names.iter().copied());
            let help = match nearest(text, products).filter(|_| Target::from_digits(digits).is_none()) {
                Some(product) => format!("did you mean `{product}`?"),
                None => format!(
                    "use {}, with `a` from 90 on or `f` from 100 on if you need them, or a product such as h100",
                    one_of(Self::chips().map(Self::number))
                ),
            };
            Diagnostic::error(format!("unknown target {}", quoted(text))).help(help)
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
    fn suffixes_narrow_where_code_runs() {
        assert!(SmVersion::Sm80.target().runs_on(SmVersion::Sm120));
        assert!(SmVersion::Sm100f.target().runs_on(SmVersion::Sm103));
        assert!(!SmVersion::Sm100f.target().runs_on(SmVersion::Sm110));
        assert!(!SmVersion::Sm90a.target().runs_on(SmVersion::Sm100));
    }
}
