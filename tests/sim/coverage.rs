//! Lists what the simulator does not run, so that a new row of the ISA table cannot go unnoticed.

use oxiptx::{isa, sim};

#[test]
fn families_that_do_not_run_in_full() {
    // The largest families have millions of spellings, most of them illegal. A random sample reaches every slot.
    const SAMPLED: u64 = 400;
    let (mut never, mut partly) = (Vec::new(), Vec::new());
    for family in isa::families() {
        let mut runs = [false; 2];
        for form in family.forms() {
            let opcodes: Vec<_> = match form.combinations() {
                ..=20_000 => form.opcodes().collect(),
                all => {
                    let mut random = fastrand::Rng::with_seed(all);
                    let spellings = (0..20_000).map(|_| form.combination(random.u64(..all)));
                    let legal = spellings.filter_map(|it| Some(isa::instruction_forms(&it).ok()?[0]));
                    legal.take(SAMPLED as usize).collect()
                }
            };
            let step = opcodes.len() / SAMPLED as usize + 1;
            // The examples hold each modifier, however few spellings have it.
            opcodes
                .into_iter()
                .step_by(step)
                .chain(form.examples())
                .for_each(|opcode| runs[usize::from(sim::executes(opcode))] = true);
        }
        match runs {
            [true, false] => never.push(family.name()),
            [true, true] => partly.push(family.name()),
            _ => {}
        }
    }
    insta::assert_snapshot!(format!("Never:\n{}\n\nIn part:\n{}", never.join("\n"), partly.join("\n")));
}
