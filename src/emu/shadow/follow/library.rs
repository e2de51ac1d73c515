//! Gives the result of a maths sequence the shadow of the function that it computes.
//!
//! Which function that is, and of which values, is found by trying: a guess holds in a lane if it
//! gives the real result for the real arguments. Until a call is settled its inner steps are shadowed
//! too, which tells `exp(x)` from `exp(-x)` where both round to 1.

use super::Follower;
use super::blame::Deed;
use crate::emu::lanes::{ALL, HALF, LANES, Mask, each, first, mask, row};
use crate::emu::registers::Registers;
use crate::emu::shadow::code::{Argument, Call, Hook, Plan, Step};
use crate::emu::shadow::file::{Sample, Samples, Seat};
use crate::emu::shadow::findings::Operation;
use crate::emu::shadow::number::{Extended, Function};
use crate::emu::shadow::quick::Source;
use crate::emu::shadow::tag::{Kind, PlaceId, Seal, Stamp, Tag};
use crate::emu::vectors::{Vectors, widest};

/// For one call, of those that find nothing sure.
const SEARCHES: u8 = 48;
const MOST_GUESSES: usize = 6;
const LANES_SEARCHED: usize = 8;

/// A warp's calls in one section.
#[derive(Default)]
pub struct Calls {
    slots: Vec<Samples>,
    /// By call.
    waiting: Vec<Waiting>,
}

impl Calls {
    #[inline(always)]
    fn with_room_for<'a>(
        all: &'a mut Vec<Self>,
        code: usize,
        number: usize,
        call: &Call,
    ) -> &'a mut Self {
        let slots = call.first_slot + call.residents.len();
        if all.get(code).is_none_or(|own| own.waiting.len() <= number || own.slots.len() < slots) {
            Self::make_room(all, code, number + 1, slots);
        }
        &mut all[code]
    }

    #[cold]
    fn make_room(all: &mut Vec<Self>, code: usize, calls: usize, slots: usize) {
        all.resize_with(all.len().max(code + 1), Self::default);
        let own = &mut all[code];
        own.waiting.resize(own.waiting.len().max(calls), Waiting::default());
        own.slots.resize_with(own.slots.len().max(slots), Samples::default);
    }
}

/// The lanes whose result has not been seen.
#[derive(Clone, Copy, Default)]
struct Waiting {
    /// They have had their arguments.
    begun: Mask,
    /// They have been through the last step or, where paths go round that, through the first.
    ended: Mask,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Guess {
    function: Function,
    arguments: [Argument; 2],
    /// Whether the argument whose sign tells is negated.
    is_negated: bool,
    /// That of the result, for where it does not show.
    sign: f64,
    /// Whether it was chosen on values that tell guesses apart.
    is_sure: bool,
}

/// What has been learnt of a section's calls. Both are by call.
#[derive(Clone)]
pub struct Lessons {
    calls: Vec<Learnt>,
    /// Whether its inner steps, and the variables that no guess has, can be left alone.
    pub settled: Vec<bool>,
}

#[derive(Clone, Default)]
struct Learnt {
    guesses: Vec<Guess>,
    searches: u8,
}

impl Lessons {
    pub fn new(plan: &Plan) -> Self {
        Self {
            calls: vec![Learnt::default(); plan.calls.len()],
            settled: vec![false; plan.calls.len()],
        }
    }

    pub fn join(&mut self, later: Self) {
        self.settled.iter_mut().zip(later.settled).for_each(|(own, later)| *own |= later);
        for (own, later) in self.calls.iter_mut().zip(later.calls) {
            own.searches = own.searches.max(later.searches);
            later.guesses.into_iter().for_each(|guess| own.add(guess));
        }
    }

    fn wants(&self, call: usize, variable: usize) -> bool {
        let has_it = |own: &Guess| own.arguments.contains(&Argument::Variable(variable));
        !self.settled[call] || self.calls[call].guesses.iter().any(has_it)
    }
}

impl Learnt {
    fn add(&mut self, guess: Guess) {
        self.guesses.retain(|own| own.is_sure);
        if !self.guesses.contains(&guess) && self.guesses.len() < MOST_GUESSES {
            self.guesses.push(guess);
        }
    }
}

/// Whether a sequence's result can be taken for a function's value.
#[derive(Clone, Copy)]
struct Match {
    kind: Kind,
    tolerance: f64,
    /// Whether a power of two may be missing from it.
    is_scaled: bool,
}

impl Match {
    fn new(call: &Call, function: Function, is_last_step: bool) -> Self {
        let units = if call.has_one_path { 12.0 } else { 64.0 };
        let tolerance = libm::ldexp(units, -(call.kind.precision() as i32));
        Self { kind: call.kind, tolerance, is_scaled: is_last_step && function.is_scaled_last() }
    }

    /// The power of two, with a sign, that turns the value into the result, and whether one does.
    #[inline(always)]
    fn ordinary(self, result: f64, value: f64) -> (f64, bool) {
        let ratio = result / value;
        let factor = f64::from_bits(ratio.to_bits().wrapping_add(1 << 51) & !0 << 52);
        let is_near = (ratio - factor).abs() < self.tolerance * factor.abs();
        (factor, is_near & (self.is_scaled | (factor.abs() == 1.0)))
    }

    /// The same for the edges of the range too. `sign` stands where the result shows none.
    fn any(self, result: f64, value: f64, sign: f64) -> Option<f64> {
        let largest = if self.kind == Kind::Double { f64::MAX } else { f32::MAX.into() };
        let (tiny, shown) = (self.kind.least_normal(), result.signum() * value.signum());
        match self.ordinary(result, value) {
            (factor, true) => Some(factor),
            _ if result.is_nan() || value.is_nan() => {
                (result.is_nan() && value.is_nan()).then_some(sign)
            }
            _ if result.is_infinite() => (value.abs() > largest).then_some(shown),
            _ if result == 0.0 => (value.abs() < tiny).then_some(sign),
            _ => (result.abs() < tiny
                && (result.abs() - value.abs()).abs() < self.tolerance * tiny)
                .then_some(shown),
        }
    }
}

/// A call at the point where its result may be.
struct Trial<'a> {
    call: &'a Call,
    slots: &'a [Samples],
    /// With what the inner steps have made of the shadow.
    found: &'a Samples,
    is_last_step: bool,
}

impl Guess {
    fn argument(self, slots: &[Samples], which: usize, lane: usize) -> Sample {
        let own = match self.arguments[which] {
            Argument::Variable(slot) => slots[slot].at(lane),
            Argument::Constant(value) => Sample::exact(value),
        };
        let is_negated = self.is_negated && self.function.signed_argument() == Some(which);
        if is_negated { Sample { real: -own.real, truth: -own.truth, ..own } } else { own }
    }

    fn same_values(self, other: Self) -> bool {
        self.arguments == other.arguments
            || self.arguments == [other.arguments[1], other.arguments[0]]
    }
}

impl Trial<'_> {
    fn guesses(&self, among: usize) -> Vec<Guess> {
        let (arguments, mut all) = (&self.call.arguments[..among], Vec::new());
        // Pairs come in the order of their less likely member.
        for (n, &last) in arguments.iter().enumerate() {
            for &function in self.call.family.0 {
                let pairs: Vec<_> = match function.is_binary() {
                    true => {
                        let others = &arguments[..n + usize::from(self.call.may_repeat)];
                        others.iter().flat_map(|&own| [[own, last], [last, own]]).collect()
                    }
                    false => vec![[last; 2]],
                };
                let has_variable = |pair: &[Argument; 2]| {
                    pair.iter().any(|own| matches!(own, Argument::Variable(_)))
                };
                for arguments in pairs.into_iter().filter(has_variable) {
                    let signs = [false, true]
                        .into_iter()
                        .take(1 + usize::from(function.signed_argument().is_some()));
                    all.extend(signs.map(|is_negated| Guess {
                        function,
                        arguments,
                        is_negated,
                        sign: 1.0,
                        is_sure: false,
                    }));
                }
            }
        }
        all
    }

    /// In how many lanes it holds, and by how many bits it differs there from the inner steps.
    fn score(&self, guess: &mut Guess, lanes: &[usize]) -> (usize, f64) {
        let (test, mut count, mut distance) =
            (Match::new(self.call, guess.function, self.is_last_step), 0, 0.0);
        for &n in lanes {
            let ([x, y], found) =
                ([0, 1].map(|which| guess.argument(self.slots, which, n)), self.found.at(n));
            let Some(factor) = test.any(found.real, guess.function.of(x.real, y.real), guess.sign)
            else {
                continue;
            };
            let truth = guess.function.of(x.truth.high, y.truth.high);
            // A double's last bit is too coarse for this.
            let (mut highs, rows) = (
                [truth; LANES],
                [x, y].map(|own| [[own.truth.high; LANES], [own.truth.low; LANES]]),
            );
            let is_close =
                self.call.kind == Kind::Double && ((truth * factor).abs() - 1.0).abs() < 1e-12;
            let low = if is_close {
                guess.function.refine(1, rows.each_ref().map(|own| own.each_ref()), &mut highs).0[0]
            } else {
                0.0
            };
            let gap = ((Extended::new(highs[0], low).scaled(factor) - found.truth).high
                / found.truth.high)
                .abs();
            distance += if gap.is_nan() { 0.0 } else { gap.clamp(1e-32, 1.0).log2() };
            let is_round = |value: f64| !value.is_normal() || value.to_bits() << 12 == 0;
            guess.is_sure |= !is_round(found.real)
                || !is_round(found.truth.high) && found.real != 0.0 && found.real.is_finite();
            (guess.sign, count) = (factor.signum(), count + 1);
        }
        (count, distance)
    }

    fn search(&self, lanes: Mask) -> Option<(Guess, bool)> {
        let (telling, rest): (Vec<_>, Vec<_>) =
            each(lanes).partition(|&n| self.found.reals[n].is_normal());
        let lanes = if telling.is_empty() { rest } else { telling };
        let lanes =
            Vec::from_iter(lanes.iter().copied().step_by(lanes.len().div_ceil(LANES_SEARCHED)));
        let best_among = |among| {
            let mut best = None::<(Guess, usize, f64)>;
            for mut guess in self.guesses(among) {
                let (count, distance) = self.score(&mut guess, &lanes);
                let is_better = best.map_or(count > 0, |(old, most, least)| {
                    // In bits for each lane. The inner steps are too rough to choose between near values.
                    let margin = if guess.same_values(old) { 0.5 } else { 2.0 };
                    count > most || count == most && distance < least - margin * count as f64
                });
                best = is_better.then_some((guess, count, distance)).or(best);
            }
            best.map(|own| own.0)
        };
        let doubtful = || {
            best_among(self.call.arguments.len())
                .filter(|_| self.call.doubtful < self.call.arguments.len())
        };
        best_among(self.call.doubtful).map(|own| (own, true)).or_else(|| Some((doubtful()?, false)))
    }

    /// Gives the lanes in which it holds. `operands` get its arguments, and `result` its value.
    fn apply(
        &self,
        guess: Guess,
        lanes: Mask,
        operands: &mut [Samples],
        result: &mut Samples,
    ) -> Mask {
        let (function, found) = (guess.function, self.found);
        for (which, room) in operands.iter_mut().enumerate() {
            widest!({
                match guess.arguments[which] {
                    Argument::Variable(slot) => room.clone_from(&self.slots[slot]),
                    Argument::Constant(value) => room.fill(value),
                }
                if guess.is_negated && function.signed_argument() == Some(which) {
                    room.negate();
                }
            });
        }
        let (x, y) = (&operands[0], &operands[operands.len() - 1]);
        let (test, mut values) = (
            Match::new(self.call, function, self.is_last_step),
            function.of_rows(lanes, &x.cells.values, &y.cells.values),
        );
        let own = &values;
        let (mut factors, mut held) = widest!({
            let (mut factors, mut holds) = ([0.0; LANES], [false; LANES]);
            for n in 0..LANES {
                (factors[n], holds[n]) = test.ordinary(found.reals[n], own[n]);
            }
            (factors, lanes & mask(|n| holds[n]))
        });
        for n in each(lanes & !held) {
            let is_exact = (x.reals[n], y.reals[n]) == (x.cells.values[n], y.cells.values[n]);
            let value = if is_exact { values[n] } else { function.of(x.reals[n], y.reals[n]) };
            if let Some(factor) = test.any(found.reals[n], value, guess.sign) {
                (factors[n], held) = (factor, held | 1 << n);
            }
        }
        let mut lows = [0.0; LANES];
        if self.call.kind == Kind::Double && held != 0 {
            let refined;
            (lows, refined) = function.refine(
                held,
                [x, y].map(|own| [&own.cells.values, &own.lows]),
                &mut values,
            );
            for n in each(held & !refined) {
                let exact = found.reals[n] / factors[n];
                Extended { high: values[n], low: lows[n] } =
                    nudged(function, x.at(n), y.at(n), exact).unwrap_or(values[n].into());
            }
        }
        widest!({
            (result.cells.values, result.lows) =
                (row(|n| values[n] * factors[n]), row(|n| lows[n] * factors[n]));
            result.reals = found.reals;
        });
        held
    }

    /// Of those lanes, the ones in which a result does not contradict the inner steps.
    fn agreeing(&self, lanes: Mask, result: &Samples) -> Mask {
        let is_same = |n: usize| {
            let (own, found) = (result.at(n).truth, self.found.at(n).truth);
            own == found || !found.high.is_finite()
        };
        lanes & mask(is_same)
    }
}

/// Where the function is known no better than the library knows it: the library's `value`, moved by
/// what the error of the argument does, if that is slight.
fn nudged(function: Function, x: Sample, y: Sample, value: f64) -> Option<Extended> {
    let (step, error) = (1e-6 * x.real.abs().min(1e3), -x.error());
    let slope =
        (function.of(x.real + step, y.real) - function.of(x.real - step, y.real)) / (2.0 * step);
    match error {
        0.0 => Some(value.into()),
        _ => (error.abs() < 1e-3 * step && slope.is_finite())
            .then(|| Extended::from(value) + slope * error),
    }
}

impl Follower<'_> {
    #[inline(always)]
    fn calls(&mut self, call: usize) -> &mut Calls {
        Calls::with_room_for(&mut self.warp.calls, self.code, call, &self.plan.calls[call])
    }

    pub(super) fn run_hooks(&mut self, step: &Step, lanes: Mask, registers: &Registers) {
        for &(call, hook) in &step.hooks {
            let own = &self.plan.calls[call];
            match hook {
                Hook::Capture { variable, .. } if !self.learnt.wants(call, variable) => {}
                Hook::Capture { variable, seat, is_negated, enters } => {
                    let super::Warp { calls, file, .. } = &mut *self.warp;
                    let calls = Calls::with_room_for(calls, self.code, call, own);
                    let (slot, waiting) =
                        (&mut calls.slots[own.first_slot + variable], &mut calls.waiting[call]);
                    let room = &mut *self.result;
                    let into = if lanes == ALL { &mut *slot } else { &mut *room };
                    file.read(seat, lanes, registers, into);
                    if is_negated {
                        widest!(into.negate());
                    }
                    if lanes != ALL {
                        widest!(slot.take_from(room, lanes));
                    }
                    waiting.begun |= lanes;
                    waiting.ended =
                        if enters { waiting.ended | lanes } else { waiting.ended & !lanes };
                }
                Hook::Retry(seat) => self.retry(call, seat, lanes, registers),
                Hook::Return(seat) => {
                    let (mut left, callers) = (lanes, self.warp.callers);
                    while left != 0 {
                        let place = callers[first(left)];
                        let group = left & mask(|n| callers[n] == place);
                        self.identify(call, seat, place, group, registers, false);
                        left &= !group;
                    }
                }
            }
        }
    }

    pub(super) fn end_call(&mut self, call: usize, seat: Seat, lanes: Mask, registers: &Registers) {
        let Call { place, family, .. } = self.plan.calls[call];
        let missed = lanes & !self.identify(call, seat, place, lanes, registers, true);
        // Quotients and roots are never retried.
        if !family.is_algebraic() {
            // Where its base is 1, `powf` drops what it has computed, and gives the constant.
            let is_one = |n: usize| registers.row(seat.row())[n] == 1f32.to_bits();
            let dropped = if family.0 == [Function::Pow] { lanes & mask(is_one) } else { 0 };
            let waiting = &mut self.calls(call).waiting[call];
            *waiting = Waiting {
                begun: waiting.begun & !lanes | missed | dropped,
                ended: waiting.ended & !lanes | missed,
            };
        }
    }

    /// A result at the edge of the range may have been put together on a path of its own.
    #[inline(never)]
    fn retry(&mut self, call: usize, seat: Seat, lanes: Mask, registers: &Registers) {
        let (own, Waiting { begun, ended }) =
            (&self.plan.calls[call], self.calls(call).waiting[call]);
        if begun & lanes == 0 {
            return;
        }
        let (is_round, is_infinite) = widest!(|v| {
            let (mut reals, least) = ([0.0; LANES], own.kind.least_normal());
            seat.read(v, registers, &mut reals);
            let [early, late] = bytemuck::cast(row(|n| reals[n].abs()));
            macro_rules! sizes {
                ($test:ident, $other:expr) => {{
                    let other = bytemuck::cast([$other; HALF]);
                    v.$test(early, other) | v.$test(late, other) << HALF
                }};
            }
            (
                sizes!(double_less, least) | sizes!(double_equal, 1f64),
                !sizes!(double_less, f64::INFINITY),
            )
        });
        // A finite one is then a constant, which has no shadow.
        let shadowed = self.warp.file.shadowed(seat, lanes);
        let is_edge = is_infinite | is_round & (ended | !shadowed);
        let lanes =
            lanes & begun & if own.family.has_one_path() { is_edge } else { is_edge | ended };
        if lanes != 0 {
            let held = self.identify(call, seat, own.place, lanes, registers, false);
            self.calls(call).waiting[call] = Waiting { begun: begun & !held, ended: ended & !held };
        }
    }

    /// Says whether the first guess holds in all the lanes, if there is a quick way to try it.
    #[inline(always)]
    fn identify_quickly(
        &mut self,
        number: usize,
        seat: Seat,
        place: PlaceId,
        lanes: Mask,
        registers: &Registers,
    ) -> Option<bool> {
        let (call, guess) = (&self.plan.calls[number], self.learnt.calls[number].guesses.first()?);
        let (Seat::Float(to), [Argument::Variable(x), Argument::Variable(y)]) =
            (seat, guess.arguments)
        else {
            return None;
        };
        let is_plain = call.family.is_algebraic() && guess.is_sure && !guess.is_negated;
        let (quick, super::Warp { calls, file, .. }) =
            (self.ledger.quick.filter(|_| is_plain)?, &mut *self.warp);
        let source = |variable: usize| match call.residents[variable] {
            Some(row) => Some(Source::Resident(row)),
            None => {
                calls.get(self.code)?.slots.get(call.first_slot + variable).map(Source::Captured)
            }
        };
        let (seal, known) =
            (Seal::new(Stamp::new(place, Kind::Float), false), self.ledger.known_at(place));
        let call = (guess.function, [source(x)?, source(y)?], to);
        Some(quick.call(call, &seal, known, lanes, file, registers))
    }

    /// Gives the lanes whose shadow it has set.
    #[inline(always)]
    fn identify(
        &mut self,
        number: usize,
        seat: Seat,
        place: PlaceId,
        lanes: Mask,
        registers: &Registers,
        is_last_step: bool,
    ) -> Mask {
        if self.identify_quickly(number, seat, place, lanes, registers) == Some(true) {
            return lanes;
        }
        self.identify_slowly(number, seat, place, lanes, registers, is_last_step)
    }

    #[inline(never)]
    fn identify_slowly(
        &mut self,
        number: usize,
        seat: Seat,
        place: PlaceId,
        lanes: Mask,
        registers: &Registers,
        is_last_step: bool,
    ) -> Mask {
        self.calls(number);
        let (call, learnt) = (&self.plan.calls[number], &mut self.learnt.calls[number]);
        let (super::Warp { calls, file, .. }, [operands, [found, result, _]]) =
            (&mut *self.warp, &mut *self.operands);
        file.read(seat, lanes, registers, found);
        for (slot, row) in calls[self.code].slots[call.first_slot..].iter_mut().zip(&call.residents)
        {
            row.inspect(|&row| file.read(Seat::Float(row), lanes, registers, slot));
        }
        let trial =
            Trial { call, slots: &calls[self.code].slots[call.first_slot..], found, is_last_step };
        let (mut left, mut tried) = (lanes, 0);
        while left != 0 {
            let may_search = learnt.searches < SEARCHES;
            let (guess, is_new) = match learnt.guesses.get(tried) {
                Some(&known) => (known, false),
                None if !may_search => break,
                None => {
                    let best = trial.search(left);
                    learnt.searches += u8::from(best.is_none_or(|(own, _)| {
                        !own.is_sure || learnt.guesses.len() == MOST_GUESSES
                    }));
                    let Some((guess, is_plain)) = best else { break };
                    learnt.add(guess);
                    self.learnt.settled[number] |= guess.is_sure && is_plain && call.has_one_path;
                    (guess, true)
                }
            };
            tried = if is_new { learnt.guesses.len() } else { tried + 1 };
            let operands = &mut operands[..1 + usize::from(guess.function.is_binary())];
            let mut held = trial.apply(guess, left, operands, result);
            if !guess.is_sure && !is_new && may_search {
                held = trial.agreeing(held, result);
            }
            if held != 0 {
                // An error term stays one only when it is scaled.
                let (x, y) = (&operands[0].cells.tags, &operands[operands.len() - 1].cells.tags);
                let first = |tag: Tag| {
                    if guess.function == Function::Division { tag } else { tag.as_plain() }
                };
                let parents = widest!(row(|n| first(x[n]).worse(y[n].as_plain())));
                let deed = Deed::new(place, call.kind, Operation::Function(guess.function.name()));
                self.ledger.conclude(deed, held, operands, &parents, result);
                file.write(seat, held, result);
            } else if is_new {
                break;
            }
            left &= !held;
        }
        lanes & !left
    }
}
