use super::*;
use crate::emu::lanes::row;
use crate::emu::number::float_bits;

/// Each operation's results by its name. Where a NaN may come, it is made the same one.
fn results(
    v: impl Vectors,
    [a, b, c]: [Row; 3],
    table: &[[u32; 3]; 128],
) -> Vec<(&'static str, Vec<u32>)> {
    let floats = |row: Row| row.map(f32::from_bits).map(float_bits).to_vec();
    let doubles = |longs: Longs| {
        let values =
            bytemuck::cast::<_, [f64; 16]>(longs).map(|x| if x.is_nan() { 0.5 } else { x });
        bytemuck::cast::<_, Row>(values).to_vec()
    };
    let mut all = Vec::new();
    macro_rules! note {
        ($as_words:expr; $($name:ident $operands:tt)*) => {
            $(all.push((stringify!($name), $as_words(v.$name $operands)));)*
        };
    }
    note!(Vec::from; splat(a[0]) select(c[0], a, b) add(a, b) subtract(a, b) multiply(a, b)
        least(a, b) and(a, b) or(a, b) xor(a, b) left(a, b) right(a, b) right_signed(a, b)
        bounds(a) long_add(a, b) long_product(a, b) long_product_signed(a, b) permute(b, a)
        spread(c[0]) halves(a, b) short_product(a.map(|n| n % 256), b.map(|n| n % 128)) to_floats(a) to_integers(a.map(|n| (n as i32 as f32 / 4096.0).to_bits())));
    note!(|mask: Mask| vec![mask]; equal(a, b) less(a, b) less_signed(a, b) float_less(a, b)
        float_equal(a, b) double_less(a, b) double_equal(a, b));
    note!(floats; float_add(a, b) float_multiply(a, b) float_fused(a, b, c));
    note!(doubles; double_add(a, b) double_multiply(a, b) double_fused(a, b, c));
    note!(|any: bool| vec![any.into()]; has_nan(a) is_zero(a) is_zero(v.select(1 << (a[0] % 32), b, [0; 32])));
    note!(|rows: [Row; 3]| rows.concat(); look_up(&Triples::new(*table), a)
        look_up(&Triples::new(*table.first_chunk::<64>().unwrap()), a));
    let (bytes, near) = (bytemuck::bytes_of(table), a.map(|n| n % 300));
    note!(|rows: [Row; 4]| rows.concat(); gather(bytes.as_chunks::<4>().0, near)
        gather(bytes.as_chunks::<8>().0, near) gather(bytes.as_chunks::<16>().0, near));
    let ([low, high], [more, most]) = (v.mix(a, b), v.mix(c, a));
    note!(|rows: [Row; 2]| rows.concat(); zip(a, b) unzip([a, b])
        unmix([v.long_add(low, more), v.long_add(high, most)]));
    all
}

#[test]
fn all_kinds_give_the_bits_of_plain_loops() {
    const SPECIAL: [u32; 8] = [0, 1, 31, 32, 1 << 31, 0x7f80_0000, 0x3f80_0000, u32::MAX];
    let mut random = fastrand::Rng::with_seed(16);
    for round in 0..300 {
        let mut word = |_| match random.u8(..8) {
            kind if kind < round as u8 % 8 => SPECIAL[random.usize(..SPECIAL.len())],
            _ => random.u32(..),
        };
        let (rows, table) =
            ([(); 3].map(|()| row(&mut word)), std::array::from_fn(|n| [n; 3].map(&mut word)));
        let expected = results(Portable, rows, &table);
        for kind in Kind::available() {
            FORCED.set(Some(kind));
            for (found, expected) in widest!(|v| results(v, rows, &table)).iter().zip(&expected) {
                assert_eq!(found, expected);
            }
        }
    }
}
