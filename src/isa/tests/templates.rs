//! The quick way to an instruction's registers must agree with the table, which is held against
//! nvdisasm. A word takes the template of an earlier one, so near relatives are what can go wrong.

use fastrand::Rng;

use super::walk::{encodings, samples};
use super::{ARCHS, arch, assembled};
use crate::isa::{
    BarrierSet, Decoded, Decoder, Decoding, Field, Guard, Instr, Reg, RegSet, Role, Target, Value,
    Word,
};

fn assert_agrees(quick: Decoded, instr: &Instr) {
    let (effects, word) = (instr.effects(), instr.word());
    let list = |regs: &mut dyn Iterator<Item = Reg>| regs.collect::<Vec<_>>();
    assert!(std::ptr::eq(quick.instr().encoding, instr.encoding), "{word:x?}");
    assert_eq!(list(&mut quick.reads().iter()), list(&mut effects.reads.iter()), "{instr:?}");
    assert_eq!(list(&mut quick.writes().iter()), list(&mut effects.writes.iter()), "{instr:?}");

    let (reads, writes) = (effects.reads.set(), effects.writes.set());
    let overwritten = if instr.overwrites() { writes } else { RegSet::EMPTY };
    let guards = usize::from(matches!(instr.guard(), Guard::If { .. }));
    assert_eq!(
        [quick.read_set(), quick.source_set(), quick.write_set(), quick.overwritten_set()],
        [reads, effects.reads.iter().skip(guards).collect(), writes, overwritten],
        "{instr:?}"
    );
    assert_eq!([quick.read_sketch(), quick.write_sketch()], [reads.sketch(), writes.sketch()]);
    let control = word.control();
    let barriers = BarrierSet::from(control.write_barrier) | control.read_barrier.into();
    assert_eq!(
        (quick.guard, quick.overwrites, quick.may_fall_through, quick.barriers()),
        (instr.guard(), instr.overwrites(), instr.may_fall_through(), barriers),
        "{instr:?}"
    );
    let roles =
        instr.encoding.roles.map(|field| field?.span(word).map(|span| (span.first, span.count)));
    assert_eq!(Role::ALL.map(|role| quick.register_in(role)), roles, "{instr:?}");
}

/// The word with each bit flipped, and with the numbers at which runs of registers end in each byte.
fn relatives(word: Word) -> impl Iterator<Item = Word> {
    let flipped = (0..u128::BITS).map(move |bit| Word(word.0 ^ 1 << bit));
    let renumbered = (2..=8).flat_map(move |byte| {
        let field = Field::bits(8 * byte, 8 * byte + 7);
        [0, 63, 251, 252, 254, 255].map(|number| word.with(field, number))
    });
    [word].into_iter().chain(flipped).chain(renumbered)
}

#[test]
fn templates_say_what_the_table_does_of_every_encoding_and_its_relatives() {
    let mut rng = Rng::with_seed(11);
    for target in ARCHS.map(|name| Target::of(arch(name)).unwrap()) {
        let instrs = encodings(target.generation)
            .flat_map(|encoding| samples(encoding, target, &mut rng, 1));
        let mut compared = 0;
        let decoder = Decoder::of(target);
        for word in instrs.flat_map(|instr| relatives(instr.word())) {
            match (decoder.decode(&word.to_bytes()), Instr::decode(word, target)) {
                (Some(quick), Some(instr)) => assert_agrees(quick, &instr),
                (None, None) => continue,
                _ => panic!("only one of the two knows {word:x?}"),
            }
            compared += 1;
        }
        assert!(compared > 20_000, "{compared} for sm_{}", target.number);
    }
}

#[test]
fn a_program_keeps_its_templates_when_the_decoder_is_full() {
    // Each table, guard and predicate result is another template.
    let guards = (0..7).flat_map(|guard| ["", "!"].map(|not| format!("@{not}P{guard}")));
    let shapes = guards.flat_map(|guard| (0..7).map(move |result| (guard.clone(), result)));
    let variants = shapes.flat_map(|(guard, result)| {
        let lop3 =
            assembled("sm_70", &format!("{guard} LOP3.LUT P{result}, R1, R2, R3, R4, 0x0, !PT"));
        (0..=u8::MAX).map(move |table| {
            lop3.with_values(|value| match value {
                Value::Immediate(_) => Value::Immediate(table.into()),
                other => other,
            })
        })
    });
    let code: Vec<_> = variants.flat_map(|instr| instr.unwrap().word().to_bytes()).collect();
    let target = Target::of(arch("sm_70")).unwrap();
    for quick in Decoding::of(&code, target).program(&code).unwrap().iter() {
        assert_agrees(quick, &Instr::decode(quick.word(), target).unwrap());
    }
}

#[test]
fn a_thread_may_change_between_generations() {
    // Volta lacks it.
    let code = assembled("sm_75", "UMOV UR4, 0x10").word().to_bytes();
    let knows = |name| Decoding::of(&code, Target::of(arch(name)).unwrap()).program(&code).is_ok();
    assert_eq!(["sm_75", "sm_70", "sm_75", "sm_70"].map(knows), [true, false, true, false]);
}
