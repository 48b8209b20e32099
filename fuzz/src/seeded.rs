//! The targets' checks on every prefix of their seeds, and on seeded changes to them.

use std::panic::catch_unwind;

use crate::{TARGETS, Target};

const CHANGES: usize = 2000;
/// Bytes that mean much as keys, as lengths and in varints.
const TELLING: [u8; 12] = [0, 1, 0x08, 0x0a, 0x0b, 0x0c, 0x10, 0x12, 0x22, 0x7f, 0x80, 0xff];

fn changed(seed: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut data = seed.to_vec();
    for _ in 0..random.usize(1..3) {
        let (at, other) = (random.usize(..data.len()), random.usize(..data.len()));
        match random.u8(..8) {
            0 => drop(data.remove(at)),
            1 => data.insert(at, random.u8(..)),
            2 => data[at] = TELLING[random.usize(..TELLING.len())],
            3 => data.swap(at, other),
            _ => data[at] ^= 1 << random.u8(..8),
        }
    }
    data
}

fn run(name: &str) {
    let Target { check, seeds, .. } = TARGETS.iter().find(|target| target.name == name).unwrap();
    let check = |data: &[u8]| {
        catch_unwind(|| check(data)).unwrap_or_else(|_| panic!("on b\"{}\"", data.escape_ascii()))
    };
    let (seeds, mut random) = (seeds(), fastrand::Rng::with_seed(1));
    assert!(check(&seeds[0]));
    for seed in &seeds {
        (0..=seed.len()).for_each(|size| _ = check(&seed[..size]));
    }
    let outcomes =
        (0..CHANGES).map(|turn| check(&changed(&seeds[turn % seeds.len()], &mut random)));
    let accepted = outcomes.filter(|is_accepted| *is_accepted).count();
    assert!(accepted > 0 && accepted < CHANGES, "the changes reach only one outcome");
}

macro_rules! tests {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            run(stringify!($name));
        }
    )*};
}

tests!(messages, text, trace, scan, riegeli, records, features);
