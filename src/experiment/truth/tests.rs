//! Shadows against exact rational arithmetic, on random kernels.

use num_rational::BigRational as Exact;
use num_traits::{Signed, ToPrimitive};

use super::of_kernel;
use crate::cubin::{AttributeId, Cubin, Edits};
use crate::emu::vectors::{FORCED, Kind};
use crate::files::fixture;
use crate::isa::{Word, sass};
use crate::launch::{Argument, Buffer, Compiling, Element, Emulator, Launch};

const LANES: usize = 32;
const VARIABLES: usize = 8;
const STEPS: usize = 40;
/// Keeps the rationals short, and the real values in range.
const MOST_DEGREE: u32 = 6;

/// An exact value, and what the same formula gives for magnitudes, which bounds its rounding errors.
#[derive(Clone)]
struct Number(Exact, f64);

/// By lane, and then by half.
type Variable = Vec<Vec<Number>>;

/// Variable `n` is in the pair of registers from `8 + 2n`, and in that thread's element `n` of memory.
struct Generator {
    rng: fastrand::Rng,
    element: Element,
    lines: Vec<String>,
    variables: Vec<(Variable, u32)>,
}

impl Generator {
    fn register(n: usize) -> usize {
        8 + 2 * n
    }

    /// Of a variable.
    fn bytes(&self) -> usize {
        self.element.size().max(4)
    }

    fn access(&mut self, is_store: bool, register: usize, slot: usize) {
        let (width, at) = (if self.bytes() == 8 { ".64" } else { "" }, slot * self.bytes());
        self.lines.push(match is_store {
            true => format!("STG.E{width}.SYS [R2+{at:#x}], R{register}"),
            false => format!("LDG.E{width}.SYS R{register}, [R2+{at:#x}]"),
        });
    }

    /// With a random sign and choice of halves.
    fn operand(&mut self, may_be_absolute: bool) -> (String, Variable, u32) {
        let n = self.rng.usize(..VARIABLES);
        let (mut text, (mut lanes, degree)) =
            (format!("R{}", Self::register(n)), self.variables[n].clone());
        if may_be_absolute && self.rng.u8(..4) == 0 {
            text = format!("|{text}|");
            lanes.iter_mut().flatten().for_each(|own| own.0 = own.0.abs());
        }
        if may_be_absolute && self.rng.bool() {
            text = format!("-{text}");
            lanes.iter_mut().flatten().for_each(|own| own.0 = -own.0.clone());
        }
        if self.element == Element::F16 && self.rng.bool() {
            let half = self.rng.usize(..2);
            text += [".H0_H0", ".H1_H1"][half];
            lanes.iter_mut().for_each(|own| *own = vec![own[half].clone(); 2]);
        }
        (text, lanes, degree)
    }

    fn step(&mut self) {
        let (to, from) = (self.rng.usize(..VARIABLES), self.rng.usize(..VARIABLES));
        let (d, s, words) = (Self::register(to), Self::register(from), 0..self.bytes() / 4);
        let [(a, x, m), (b, y, n), (c, z, k)] = [true, false, true].map(|own| self.operand(own));
        let (letter, pair) = match self.element {
            Element::F16 => ("H", "2"),
            Element::F32 => ("F", ""),
            _ => ("D", ""),
        };
        let each = |formula: &dyn Fn(&Number, &Number, &Number) -> Number| -> Variable {
            (0..LANES)
                .map(|l| (0..x[l].len()).map(|h| formula(&x[l][h], &y[l][h], &z[l][h])).collect())
                .collect()
        };
        let (source, degree) = self.variables[from].clone();
        self.variables[to] = match self.rng.u8(..9) {
            0..=2 if m + n <= MOST_DEGREE => {
                self.lines.push(format!("{letter}FMA{pair} R{d}, {a}, {b}, {c}"));
                (each(&|x, y, z| Number(&x.0 * &y.0 + &z.0, x.1 * y.1 + z.1)), k.max(m + n))
            }
            3 if m + n <= MOST_DEGREE => {
                self.lines.push(format!("{letter}MUL{pair} R{d}, {a}, {b}"));
                (each(&|x, y, _| Number(&x.0 * &y.0, x.1 * y.1)), m + n)
            }
            4 => {
                let by = self.rng.usize(1..LANES);
                self.lines.extend(
                    words.map(|w| format!("SHFL.BFLY PT, R{}, R{}, {by:#x}, 0x1f", d + w, s + w)),
                );
                ((0..LANES).map(|lane| source[lane ^ by].clone()).collect(), degree)
            }
            5 => {
                let (edge, (old, old_degree)) = (self.rng.usize(..LANES), &self.variables[to]);
                self.lines.push(format!("ISETP.GE.AND P0, PT, R0, {edge:#x}, PT"));
                self.lines.extend(words.map(|w| match w {
                    0 => format!("SEL R{d}, R{s}, R{d}, P0"),
                    _ => format!("@P0 MOV R{}, R{}", d + w, s + w),
                }));
                ([&old[..edge], &source[edge..]].concat(), degree.max(*old_degree))
            }
            6 => {
                self.access(true, s, to);
                self.access(false, d, to);
                (source, degree)
            }
            _ => {
                self.lines.push(format!("{letter}ADD{pair} R{d}, {a}, {c}"));
                (each(&|x, _, z| Number(&x.0 + &z.0, x.1 + z.1)), m.max(k))
            }
        };
    }

    fn cubin(&self) -> (Vec<u8>, String) {
        let template = fixture("emu/template.sm_70.cubin");
        let cubin = Cubin::parse(&template).unwrap();
        let (code, target, mut edits) =
            (&cubin.code()[0], cubin.target().unwrap(), Edits::new(&cubin));
        let word = |text: &str| {
            sass::assemble(text, target, None).unwrap_or_else(|e| panic!("{text}: {e}"))
        };
        let lines = self.lines.iter().map(String::as_str).chain(std::iter::repeat("EXIT"));
        let words = lines.take(code.words().len().max(self.lines.len() + 1)).map(word);
        edits.replace(code.section, words.flat_map(Word::to_bytes).collect());
        for count in code.function_attributes.iter().filter(|own| own.id == AttributeId::REGCOUNT) {
            edits.set_attribute(count, 40);
        }
        edits.set_header_registers(code.section, 40);
        (edits.write().unwrap(), code.name.into())
    }
}

/// `bits` is the precision that shadows must have.
fn assert_agrees(emulator: &Emulator, element: Element, seed: u64, bits: i32) {
    let mut own = Generator {
        rng: fastrand::Rng::with_seed(seed),
        element,
        lines: Vec::new(),
        variables: Vec::new(),
    };
    let (halves, stride) = (own.bytes() / element.size(), 2 * VARIABLES);
    let bytes = (0..LANES * stride * halves).flat_map(|_| match 3.0 * own.rng.f64() - 1.5 {
        value if element == Element::F16 => half::f16::from_f64(value).to_le_bytes().to_vec(),
        value if element == Element::F32 => (value as f32).to_le_bytes().to_vec(),
        value => value.to_le_bytes().to_vec(),
    });
    let inputs = Buffer::new(element, bytes.collect()).unwrap();
    let index = |lane: usize, slot: usize, half: usize| (lane * stride + slot) * halves + half;
    let number = |bytes: &[u8], index| {
        let value = element.read(bytes, index).to_f64();
        Number(Exact::from_float(value).unwrap(), value.abs())
    };
    own.lines.extend(["S2R R0, SR_TID.X".into(), format!("MOV R3, {:#x}", stride * own.bytes())]);
    own.lines.push("IMAD.WIDE R2, R0, R3, c[0x0][0x160]".into());
    for n in 0..VARIABLES {
        own.access(false, Generator::register(n), n);
        let lane =
            |lane| (0..halves).map(|half| number(inputs.bytes(), index(lane, n, half))).collect();
        own.variables.push(((0..LANES).map(lane).collect(), 1));
    }
    (0..STEPS).for_each(|_| own.step());
    for n in 0..VARIABLES {
        let register = Generator::register(n);
        own.access(true, register, n);
        // A double holds half of its shadow. The rest is its distance from a copy that starts afresh.
        if element == Element::F64 {
            own.lines.extend([
                format!("IADD3 R4, R{register}, 0x1, RZ"),
                "IADD3 R4, R4, -0x1, RZ".into(),
            ]);
            own.lines.extend([
                format!("MOV R5, R{}", register + 1),
                format!("DADD R4, R{register}, -R4"),
            ]);
            own.access(true, 4, VARIABLES + n);
        }
    }

    let (cubin, kernel) = own.cubin();
    let launch = Launch::new(
        kernel,
        1,
        LANES as u32,
        vec![Argument::Buffer(inputs), Argument::Value(vec![0; 48].into())],
    );
    let real = &launch.run(emulator, &cubin).unwrap().buffers[0].bytes;
    let truth = &of_kernel(&launch, emulator, (&cubin, None), true).unwrap().0.values[0];
    let mut inexact = 0;
    for (n, lane, half) in (0..VARIABLES * LANES * halves)
        .map(|k| (k % VARIABLES, k / VARIABLES % LANES, k / VARIABLES / LANES))
    {
        let (Number(exact, size), at) = (&own.variables[n].0[lane][half], index(lane, n, half));
        let found = match element {
            Element::F64 => number(real, at).0 + Exact::from_float(truth[at + VARIABLES]).unwrap(),
            _ => Exact::from_float(truth[at]).unwrap(),
        };
        let error = (found - exact).abs().to_f64().unwrap();
        assert!(
            error <= size * 2f64.powi(-bits),
            "{element} {seed}: {error:e} in {n} of {:#?}",
            own.lines
        );
        inexact += usize::from(
            (element.read(real, at).to_f64() - exact.to_f64().unwrap()).abs()
                > size * 2f64.powi(-bits),
        );
    }
    assert!(inexact > 0, "the real values would pass too");
}

#[test]
fn shadows_agree_with_exact_arithmetic() {
    for (kind, first) in Kind::available().zip((0..).step_by(8)) {
        let pool = rayon::ThreadPoolBuilder::new().start_handler(move |_| FORCED.set(Some(kind)));
        pool.num_threads(1).build().unwrap().install(|| {
            for seed in first..first + 8 {
                let when = [Compiling::Never, Compiling::Always][seed as usize % 2];
                let emulator = Emulator::default().with_compiling(when);
                assert_agrees(&emulator, Element::F16, seed, 48);
                assert_agrees(&emulator, Element::F32, seed, 48);
                assert_agrees(&emulator, Element::F64, seed, 100);
            }
        });
    }
}
