// Deeply inlined Rust.
use std::collections::BTreeMap;

#[inline(never)]
fn count_words(count: usize) -> usize {
    let mut words = BTreeMap::new();
    for i in 0..count {
        *words.entry((i % 97).to_string()).or_insert(0) += i;
    }
    words.values().filter(|sum| *sum % 3 == 0).map(|sum| sum / 2).sum()
}

fn main() {
    println!("{}", count_words(std::env::args().count() * 100));
}
