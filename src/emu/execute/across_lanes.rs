//! Shuffles, votes and the like.

use multiversion::multiversion;

use crate::emu::lanes::{ALL, LANES, Mask, each, first, mask, row};
use crate::emu::op::{Ballot, Collective, Fold, Partner};
use crate::emu::registers::{Registers, RowId};

#[multiversion(targets("x86_64+avx2+fma+bmi1+bmi2"))]
pub fn run(r: &mut Registers, lanes: Mask, op: &Collective) {
    let all_if = |holds: bool| if holds { ALL } else { 0 };
    match *op {
        Collective::Shuffle { to, flag, values, by, shape, partner } => {
            let (values, by, shape) = (r.row(values), r.row(by), r.row(shape));
            let (mut partners, mut within) = ([0; LANES], [false; LANES]);
            for lane in 0..LANES {
                let (own, by) = (lane as i32, by[lane] as i32 & 31);
                let (clamp, segment) = (shape[lane] as i32 & 31, shape[lane] as i32 >> 8 & 31);
                let limit = own & segment | clamp & !segment;
                let other = match partner {
                    Partner::Up => own - by,
                    Partner::Down => own + by,
                    Partner::Butterfly => own ^ by,
                    Partner::Indexed => own & segment | by & !segment,
                };
                within[lane] = if partner == Partner::Up { other >= limit } else { other <= limit };
                partners[lane] = if within[lane] { other } else { own };
            }
            r.write(to, lanes, row(|lane| values[partners[lane] as usize % LANES]));
            r.set(flag, lanes, mask(|lane| within[lane]));
        }
        Collective::Vote { to, flag, condition, rule } => {
            let ayes = lanes & r.test(condition);
            let carried = match rule {
                Ballot::All => ayes == lanes,
                Ballot::Any => ayes != 0,
                Ballot::Unanimous => ayes == lanes || ayes == 0,
            };
            r.write(to, lanes, [ayes; LANES]);
            r.set(flag, lanes, all_if(carried));
        }
        Collective::Match { to, flag, values, only_if_all } => {
            let (values, mut peers) = (r.wide(values), [0; LANES]);
            for lane in each(lanes) {
                peers[lane] = lanes & mask(|other| values[other] == values[lane]);
            }
            let all = peers[first(lanes)] == lanes;
            r.write(to, lanes, if only_if_all && !all { [0; LANES] } else { peers });
            r.set(flag, lanes, all_if(all));
        }
        Collective::Reduce { to, values, fold, signed } => {
            let (values, bias) = (r.row(values), u32::from(signed) << 31);
            let total = each(lanes).map(|lane| values[lane]).reduce(|a, b| match fold {
                Fold::And => a & b,
                Fold::Or => a | b,
                Fold::Xor => a ^ b,
                Fold::Sum => a.wrapping_add(b),
                Fold::Min => (a ^ bias).min(b ^ bias) ^ bias,
                Fold::Max => (a ^ bias).max(b ^ bias) ^ bias,
            });
            r.write(to, lanes, [total.unwrap_or(0); LANES]);
        }
        Collective::Elect { to, flag, candidates } => {
            let candidates = lanes & r.test(candidates);
            r.write(to, lanes, [first(candidates) as u32; LANES]);
            r.set(flag, lanes, candidates & 1 << first(candidates));
        }
        Collective::MakeUniform { to, flag, values } => {
            let values = r.row(values);
            let chosen = values[first(lanes)];
            r.set(flag, lanes, lanes & mask(|lane| values[lane] != chosen));
            r.write(to, lanes, [chosen; LANES]);
        }
    }
}

pub fn read_clock(registers: &mut Registers, lanes: Mask, to: [RowId; 2], shift: u8) {
    const TICK: u64 = 1000;
    registers.clock += TICK;
    registers.write_wide(to, lanes, [registers.clock >> shift; LANES]);
}
