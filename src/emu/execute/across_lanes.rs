//! Shuffles, votes and the like.

use crate::emu::lanes::{ALL, LANES, Mask, NUMBERS, each, first, mask};
use crate::emu::op::{Ballot, Collective, Fold, Partner};
use crate::emu::registers::{Registers, RowId};
use crate::emu::vectors::{Vectors, apart};

#[inline]
pub fn run(v: impl Vectors, r: &mut Registers, lanes: Mask, op: &Collective) {
    apart!(v, collective(v, r, lanes, op))
}

#[inline(always)]
fn collective(v: impl Vectors, r: &mut Registers, lanes: Mask, op: &Collective) {
    let all_if = |holds: bool| if holds { ALL } else { 0 };
    match *op {
        Collective::Shuffle { to, flag, values, by, shape, partner } => {
            let (shape, low_bits) = (r.get(shape), v.splat(31));
            let (by, clamp) = (v.and(r.get(by), low_bits), v.and(shape, low_bits));
            let segment = v.and(v.right(shape, v.splat(8)), low_bits);
            let (start, inside) = (v.and(NUMBERS, segment), v.xor(segment, low_bits));
            let limit = v.or(start, v.and(clamp, inside));
            let other = match partner {
                Partner::Up => v.subtract(NUMBERS, by),
                Partner::Down => v.add(NUMBERS, by),
                Partner::Butterfly => v.xor(NUMBERS, by),
                Partner::Indexed => v.or(start, v.and(by, inside)),
            };
            let within = match partner {
                Partner::Up => !v.less_signed(other, limit),
                _ => !v.less_signed(limit, other),
            };
            let found = v.permute(r.get(values), v.select(within, other, NUMBERS));
            r.put(v, to, lanes, found);
            r.set(flag, lanes, within);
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
