//! A form with its slots filled.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{LazyLock, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::form::{Consequence, Effect, Family, Form, Withdrawal, Word, types_among};
use super::gate::{Gate, TargetList};
use super::modifier::{ModifierSet, is_modelled};
use super::operand::{OperandKind, OperandRule, OperandSpec, number_after, shape_of};
use super::{Allow, Async, Cost, Group, MemoryOrder, Mnemonic, Modifier, Queue, Unit, op};
use crate::arch::{PtxVersion, SmVersion, Target};
use crate::types::{MemorySpace, PtxType};

/// An instruction without its operands, such as `ld.global.v4.f32`. It is as cheap to copy and compare as a pointer.
#[derive(Clone, Copy)]
pub struct Opcode(&'static Resolved);

struct Resolved {
    form: &'static Form,
    family: &'static Family,
    name: String,
    mnemonic: Mnemonic,
    words: Vec<Word>,
    /// Those of the words that are a [`Modifier`].
    known: Vec<Modifier>,
    set: ModifierSet,
    types: Vec<PtxType>,
    space: MemorySpace,
    unit: Unit,
    effect: Effect,
    operands: Vec<OperandSpec>,
    gates: Vec<&'static Gate>,
    undocumented: Option<&'static str>,
    withdrawal: Option<Withdrawal>,
    /// The first version with it, where that is the same on every target.
    version_everywhere: Option<PtxVersion>,
    is_self_contained: bool,
    plain_types: Vec<Option<PtxType>>,
}

/// The families with rules that span several operands or the rest of the function.
const CONTEXTUAL: &[Mnemonic] = &[op::CALL, op::CVTA, op::MMA, op::SETMAXNREG, op::SPCOMPRESS, op::SPDECOMPRESS];

fn version_of(gates: &[&Gate], target: Target) -> Option<PtxVersion> {
    gates.iter().try_fold(PtxVersion::FIRST, |version, gate| Some(version.max(gate.version_on(target)?)))
}

fn effect_of(family: &Family, modifiers: &[Modifier]) -> Effect {
    use Modifier::{AcqRel, Acquire, Cc, Mmio, Release, Volatile};
    match family.effect {
        Effect::Pure if modifiers.contains(&Cc) => Effect::Carry,
        Effect::Memory if modifiers.iter().any(|it| matches!(it, Volatile | Acquire | Release | AcqRel | Mmio)) => {
            Effect::Ordered
        }
        effect => effect,
    }
}

fn unit_of(family: &Family, effect: Effect, types: &[PtxType], operands: &[OperandSpec]) -> Unit {
    use PtxType::{B32, BF16, BF16x2, F16, F16x2, F32, F32x2, F64};
    let space = operands.iter().find(|spec| spec.kind == OperandKind::Address).map(|spec| spec.space);
    match (family.unit, types.first().unwrap_or(&B32), space) {
        (Unit::IntMultiply | Unit::F32, F32 | F32x2, _) => Unit::F32,
        (Unit::IntMultiply | Unit::F32, F64, _) => Unit::F64,
        (Unit::IntMultiply | Unit::F32, F16 | F16x2 | BF16 | BF16x2, _) => Unit::F16,
        (Unit::F32, ..) => Unit::Alu,
        _ if family.cost == Cost::Conversion && types.iter().all(|ty| ty.is_integer()) => Unit::Alu,
        (Unit::Global, _, Some(space)) if space.is_shared() && effect != Effect::Ordered => Unit::Shared,
        (Unit::Global, _, Some(MemorySpace::Constant | MemorySpace::Param)) => Unit::Constant,
        (unit, ..) => unit,
    }
}

type Interned = FxHashMap<(usize, Vec<Word>), &'static [Opcode]>;

/// Grows with the distinct legal opcodes that a program meets, so it is bounded by the table.
static INTERNED: LazyLock<Mutex<Interned>> = LazyLock::new(Mutex::default);

impl Opcode {
    /// One opcode for each choice of the form's optional operands, fewest first. `words` are in slot order.
    pub(super) fn intern(form: &'static Form, words: Vec<Word>) -> &'static [Self] {
        let mut interned = INTERNED.lock().unwrap_or_else(PoisonError::into_inner);
        interned.entry((std::ptr::from_ref(form).addr(), words)).or_insert_with_key(|(_, words)| {
            let mut choices: Vec<Vec<&OperandRule>> = vec![Vec::new()];
            for rule in &form.operands {
                if rule.present_when.as_ref().is_none_or(|pattern| pattern.holds(words)) {
                    let without = if rule.optional { choices.clone() } else { Vec::new() };
                    choices.iter_mut().for_each(|operands| operands.push(rule));
                    choices.extend(without);
                }
            }
            choices.sort_by_key(Vec::len);
            choices.iter().map(|operands| Self::new(form, words, operands)).collect::<Vec<_>>().leak()
        })
    }

    fn new(form: &'static Form, words: &[Word], operands: &[&'static OperandRule]) -> Self {
        let (family, types) = (form.family(), types_among(words));
        let mut gates: Vec<_> = operands.iter().filter_map(|rule| rule.gate.as_ref()).collect();
        let (mut undocumented, mut withdrawal) = (None, None);
        for rule in form.rules_for(words) {
            match &rule.then {
                Consequence::Gate(gate) => gates.push(gate),
                Consequence::Until(end) => withdrawal = Some(*end),
                Consequence::Undocumented(note) => undocumented = Some(*note),
                Consequence::Requires(_) | Consequence::Check(_) => {}
            }
        }
        let name = words.iter().fold(family.name.to_owned(), |name, word| name + "." + word);
        let operands: Vec<_> = operands.iter().map(|rule| rule.resolve(words, &types)).collect();
        let is_everywhere = |&version: &PtxVersion| {
            withdrawal.is_none() && SmVersion::ALL.iter().all(|sm| version_of(&gates, sm.target()) == Some(version))
        };
        let version_everywhere = version_of(&gates, SmVersion::Sm75.target()).filter(is_everywhere);
        let is_self_contained = (undocumented.is_none() && withdrawal.is_none())
            && !CONTEXTUAL.contains(&family.mnemonic)
            && !["cp.async", "tcgen05", "wgmma"].iter().any(|name| family.name.starts_with(name))
            && !operands.iter().any(|spec| spec.allow.has(Allow::UNCHECKED));
        let (words, plain_types) = (words.to_vec(), operands.iter().map(OperandSpec::plain_type).collect());
        let known: Vec<Modifier> = words.iter().filter_map(|word| Modifier::of(word)).collect();
        let space = words.iter().find_map(|word| MemorySpace::from_modifier(word)).unwrap_or(MemorySpace::Generic);
        let (set, effect) = (ModifierSet::of(&known), effect_of(family, &known));
        let unit = unit_of(family, effect, &types, &operands);
        Self(Box::leak(Box::new(Resolved {
            form,
            family,
            name,
            mnemonic: family.mnemonic,
            words,
            known,
            set,
            types,
            space,
            unit,
            effect,
            operands,
            gates,
            undocumented,
            withdrawal,
            version_everywhere,
            is_self_contained,
            plain_types,
        })))
    }

    /// The whole spelling, with the modifiers in the table's order.
    pub fn name(self) -> &'static str {
        &self.0.name
    }

    /// The table's row.
    pub fn form(self) -> &'static Form {
        self.0.form
    }

    /// The name of its family, such as `ld`.
    pub fn family(self) -> &'static str {
        self.0.family.name
    }

    /// One line on what it does.
    pub fn help(self) -> &'static str {
        self.0.family.help
    }

    /// Its modifiers, without dots.
    pub fn modifiers(self) -> &'static [&'static str] {
        &self.0.words
    }

    /// Whether it has this modifier, given without the dot.
    pub fn has(self, modifier: &str) -> bool {
        self.0.words.contains(&modifier)
    }

    #[inline]
    pub(crate) fn mnemonic(self) -> Mnemonic {
        self.0.mnemonic
    }

    #[inline]
    pub(crate) fn is(self, mnemonic: Mnemonic) -> bool {
        self.0.mnemonic == mnemonic
    }

    #[inline]
    pub(crate) fn is_any(self, mnemonics: &[Mnemonic]) -> bool {
        mnemonics.contains(&self.0.mnemonic)
    }

    pub(crate) fn is_in(self, group: Group) -> bool {
        self.0.family.group == Some(group)
    }

    #[inline]
    pub(crate) fn uses(self, modifier: Modifier) -> bool {
        self.0.set.contains(modifier)
    }

    pub(crate) fn uses_any(self, modifiers: &[Modifier]) -> bool {
        modifiers.iter().any(|&modifier| self.uses(modifier))
    }

    pub(crate) fn uses_type(self, ty: PtxType) -> bool {
        self.0.types.contains(&ty)
    }

    /// Its modifiers that are no type, shape or count, in order.
    pub(crate) fn known_modifiers(self) -> &'static [Modifier] {
        &self.0.known
    }

    /// The first of these modifiers that it has.
    pub(crate) fn which(self, modifiers: &[Modifier]) -> Option<Modifier> {
        self.0.known.iter().copied().find(|it| modifiers.contains(it))
    }

    /// `.row` or `.col` for each matrix that names its layout, in order.
    pub(crate) fn layouts(self) -> impl Iterator<Item = Modifier> {
        self.0.known.iter().copied().filter(|it| matches!(it, Modifier::Row | Modifier::Col))
    }

    /// Whether A of an MMA has two of every four elements left out.
    pub(crate) fn is_sparse(self) -> bool {
        self.uses_any(&[Modifier::Sp, Modifier::SpOrderedMetadata])
    }

    /// Whether it says to keep an operand of `tcgen05.mma` for the next one.
    #[cfg(feature = "app")]
    pub(crate) fn names_collector(self) -> bool {
        self.0.words.iter().any(|word| word.starts_with("collector"))
    }

    /// Whether execution knows what each of its modifiers means.
    pub(crate) fn is_modelled(self) -> bool {
        self.0.words.iter().all(|word| is_modelled(word))
    }

    pub(crate) fn cost(self) -> Cost {
        self.0.family.cost
    }

    /// What it does to a queue of asynchronous work.
    pub(crate) fn role(self) -> Option<Async> {
        self.0
            .family
            .role
            .map(|role| if self.uses(Modifier::CompleteTx) { Async::Start(Queue::Mbarrier) } else { role })
    }

    pub(crate) fn order(self) -> MemoryOrder {
        MemoryOrder::of(self.0.known.iter().chain(&self.0.family.implied).copied(), self.role())
    }

    /// The types among its modifiers, in order.
    pub fn types(self) -> &'static [PtxType] {
        &self.0.types
    }

    /// Its first type, or `b32` if it has none.
    pub(crate) fn ty(self) -> PtxType {
        self.0.types.first().copied().unwrap_or(PtxType::B32)
    }

    /// The number in `.v2`, `.v4` or `.v8`, or else 1.
    pub(crate) fn vector_width(self) -> u32 {
        number_after('v', &self.0.words).unwrap_or(1)
    }

    /// The number in `.x1`, `.x2` and so on, or else 1.
    pub(crate) fn repeats(self) -> u32 {
        number_after('x', &self.0.words).unwrap_or(1)
    }

    /// M, N and K of a matrix instruction.
    pub fn shape(self) -> Option<[u32; 3]> {
        self.0.words.iter().find_map(|word| shape_of(word))
    }

    /// The columns of A that an MMA is given, which are half of K if it is sparse.
    pub(crate) fn stored_k(self) -> Option<u32> {
        Some(self.shape()?[2] >> u32::from(self.is_sparse()))
    }

    /// The first state space among its modifiers.
    pub(crate) fn space(self) -> MemorySpace {
        self.0.space
    }

    /// Its operands.
    pub fn operands(self) -> &'static [OperandSpec] {
        &self.0.operands
    }

    /// What it does besides writing its results.
    pub fn effect(self) -> Effect {
        self.0.effect
    }

    /// Whether it adds or subtracts the carry flag. Those with `.cc` set it.
    pub(crate) fn reads_carry(self) -> bool {
        self.0.family.effect == Effect::Carry
    }

    /// The unit that executes it: its family's, refined by its type or its state space.
    pub fn unit(self) -> Unit {
        self.0.unit
    }

    /// [`OperandSpec::plain_type`] of each operand.
    #[inline]
    pub(crate) fn plain_types(self) -> &'static [Option<PtxType>] {
        &self.0.plain_types
    }

    /// The first version of PTX that has it on this target, or `None` if the target lacks it.
    #[inline]
    pub fn version_on(self, target: impl Into<Target>) -> Option<PtxVersion> {
        let target: Target = target.into();
        if self.0.version_everywhere.is_some() && target.number >= SmVersion::Sm75.number() {
            return self.0.version_everywhere;
        } else if self.withdrawn_on(target).is_some_and(|(last, _)| Some(last) < target.first_version()) {
            return None;
        }
        version_of(&self.0.gates, target)
    }

    /// If later versions of PTX lack it on this target: the last that has it, and what to write instead.
    pub fn withdrawn_on(self, target: impl Into<Target>) -> Option<(PtxVersion, &'static str)> {
        let end = self.0.withdrawal.filter(|end| target.into().number >= end.first_chip)?;
        Some((end.last_version, end.fix))
    }

    /// Whether this target has it.
    pub fn runs_on(self, target: impl Into<Target>) -> bool {
        self.version_on(target).is_some()
    }

    /// The targets that have it, in words: "sm_80 or later".
    pub fn targets(self) -> String {
        TargetList::those(|sm: SmVersion| self.runs_on(sm)).to_string()
    }

    /// The first target that has it, and the first version of PTX with both.
    pub fn lowest_target(self) -> Option<(SmVersion, PtxVersion)> {
        SmVersion::ALL.iter().find_map(|&sm| Some((sm, self.version_on(sm)?.max(sm.first_version()))))
    }

    /// Whether it is legal wherever its target has it and each operand, taken alone, is right.
    pub(crate) fn is_self_contained(self) -> bool {
        self.0.is_self_contained
    }

    /// Whether the latest manual has it.
    pub(super) fn is_standard(self) -> bool {
        self.0.undocumented.is_none() && self.0.withdrawal.is_none()
    }

    /// What the manual says against it, if ptxas alone accepts it.
    pub fn undocumented(self) -> Option<&'static str> {
        self.0.undocumented
    }

    /// The name and the operands with their types: `add.f32 d: f32, a: f32, b: f32`.
    pub fn signature(self) -> String {
        let operands: Vec<String> = self.operands().iter().map(ToString::to_string).collect();
        format!("{} {}", self.name(), operands.join(", ")).trim_end().to_owned()
    }
}

impl PartialEq for Opcode {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Opcode {}

impl Hash for Opcode {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

impl fmt::Debug for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Display for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
