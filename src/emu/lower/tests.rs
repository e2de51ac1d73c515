use std::collections::BTreeMap;

use super::{Obstacle, attempts};
use crate::cubin::Cubin;
use crate::emu::image::Image;
use crate::emu::program::Variation;
use crate::files;
use crate::isa::{self, Generation, Instr, Offset, Target, Unit};
use crate::launch::{Argument, Launch};

#[test]
#[ignore = "needs UNFUSE_CORPUS"]
fn libraries_need_nothing_that_is_not_modelled_but_textures_and_tensors() {
    let (mut missing, mut total) = (BTreeMap::new(), 0);
    for bytes in files::corpus().iter().map(|path| files::read(path)) {
        let cubin = Cubin::parse(&bytes).unwrap();
        let target = Target::of(cubin.arch()).unwrap();
        for code in cubin
            .code()
            .iter()
            .filter(|code| code.is_kernel && target.generation <= Generation::Sm90)
        {
            let args = code
                .parameters
                .iter()
                .map(|parameter| Argument::Value(vec![0; parameter.size as usize].into()));
            let launch = Launch::new(code.name, 1, 1, args.collect());
            let (image, _) = Image::load(&cubin, code, &launch).unwrap();
            for (word, (_, lowered)) in
                code.words().zip(attempts(&image, code, Variation::default()))
            {
                total += 1;
                let Err(Obstacle::Unsupported(what)) = lowered else { continue };
                let instr = Instr::decode(word, target);
                if !instr.is_some_and(|instr| matches!(instr.unit(), Unit::Texture | Unit::Tensor))
                {
                    let example = || (0, isa::describe(word, target, Offset(0)));
                    missing
                        .entry((instr.map(|instr| instr.op()), what))
                        .or_insert_with(example)
                        .0 += 1;
                }
            }
        }
    }
    let lines: Vec<_> = missing
        .iter()
        .map(|((_, what), (count, text))| format!("{count} of {total}: {what}: {text}"))
        .collect();
    assert!(total > 0 && lines.is_empty(), "{lines:#?}");
}
