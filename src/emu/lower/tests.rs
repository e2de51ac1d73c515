use std::collections::BTreeMap;

use crate::cubin::Cubin;
use crate::emu::memory::{Global, Reach};
use crate::emu::module::LoadedModule;
use crate::emu::op::MicroOp;
use crate::emu::stop::Cause;
use crate::files;
use crate::isa::{self, Instr, Offset, Unit};

#[test]
#[ignore = "needs UNFUSE_CORPUS"]
fn libraries_need_nothing_that_is_not_modelled_but_textures_and_tensors() {
    let (mut missing, mut total) = (BTreeMap::new(), 0);
    for bytes in files::corpus().iter().map(|path| files::read(path)) {
        let cubin = Cubin::parse(&bytes).unwrap();
        let Some(target) = crate::emu::target_of(cubin.arch()) else { continue };
        let mut global = Global::default();
        let mut module = LoadedModule::new(&bytes, Reach::Device, &mut global).unwrap();
        for code in cubin.code().iter().filter(|code| code.is_kernel) {
            let (image, _) = module.kernel(code.name, &mut global).unwrap();
            total += code.words().len();
            for guarded in &image.routine(code.id.index()).ops {
                let MicroOp::Stop(cause) = &guarded.op else { continue };
                let Cause::Unmodelled(gap) = &**cause else { continue };
                let word = code.words().nth(guarded.instruction as usize).unwrap();
                let instr = Instr::decode(word, target);
                if !instr.is_some_and(|instr| matches!(instr.unit(), Unit::Texture | Unit::Tensor))
                {
                    let example = || (0, isa::describe(word, target, Offset(0)));
                    let key = (instr.map(|instr| instr.op()), gap.to_string());
                    missing.entry(key).or_insert_with(example).0 += 1;
                }
            }
        }
    }
    let lines: Vec<_> = missing
        .iter()
        .map(|((_, gap), (count, text))| format!("{count} of {total}: {gap}: {text}"))
        .collect();
    assert!(total > 0 && lines.is_empty(), "{lines:#?}");
}
