//! Finds which of a list of candidates change a result, by testing sets of them.
//!
//! Bisecting on the length of a prefix finds a candidate that tips the result. If it does not do
//! so alone, its partners are before it, and are found in the same way with it held in. The set is
//! then taken out, and the search goes on until all that remains changes nothing.
//!
//! Rounding errors can cancel, so a set may change nothing although a part of it does. Nothing
//! reported is therefore inferred: each set was tested alone and without each of its members, and
//! the remainder was tested as a whole.

use rustc_hash::FxHashMap;

use crate::error::Result;

/// Positions in the list of candidates, ascending.
pub type Set = Vec<usize>;

pub struct Search<T> {
    /// Whether a set changes the result. Never asked about the empty set, nor twice about any.
    test: T,
    known: FxHashMap<Set, bool>,
    remaining: Set,
    /// A prefix of `remaining` of this length is known to change nothing.
    clean: usize,
    /// How far past `clean` to look first. Where culprits are dense, it is short.
    stride: usize,
    is_first: bool,
}

impl<T: FnMut(&[usize]) -> Result<bool>> Search<T> {
    /// `all_change` is the answer for the whole list.
    pub fn new(candidates: usize, all_change: bool, test: T) -> Self {
        let remaining: Set = (0..candidates).collect();
        let known = FxHashMap::from_iter([(remaining.clone(), all_change), (Set::new(), false)]);
        Self { test, known, remaining, clean: 0, stride: candidates, is_first: true }
    }

    /// Another minimal set that changes the result, or `None` if all that remains changes nothing.
    pub fn next_set(&mut self) -> Result<Option<Set>> {
        let start = self.clean;
        let Some(changing) = self.find_changing_prefix()? else { return Ok(None) };
        let tipping = self.shortest_prefix(self.clean, changing, &[])?;
        let mut set = vec![self.remaining[tipping - 1]];
        let mut before = tipping - 1;
        while !self.changes(set.clone())? {
            before = self.shortest_prefix(0, before, &set)? - 1;
            set.insert(0, self.remaining[before]);
        }
        let set = self.without_passengers(set)?;

        // What came before the set's first member is still a prefix, and often a tested one.
        let first = self.remaining.partition_point(|&candidate| candidate < set[0]);
        let is_clean = self.known.get(&self.remaining[..first]) == Some(&false);
        self.clean = if is_clean { first } else { 0 };
        self.remaining.retain(|candidate| !set.contains(candidate));
        // A lone culprit is common, so the first is followed by a test of all the rest.
        if !std::mem::take(&mut self.is_first) {
            self.stride = tipping - start;
        }
        Ok(Some(set))
    }

    /// Whether the candidates that are in no set found so far change the result together.
    pub fn rest_changes(&mut self) -> Result<bool> {
        self.changes(self.remaining.clone())
    }

    fn find_changing_prefix(&mut self) -> Result<Option<usize>> {
        while self.clean < self.remaining.len() {
            let length = self.remaining.len().min(self.clean + self.stride);
            if self.changes(self.remaining[..length].to_vec())? {
                return Ok(Some(length));
            }
            self.clean = length;
            self.stride *= 2;
        }
        Ok(None)
    }

    /// A length at which a prefix, together with `held`, starts to change the result.
    fn shortest_prefix(
        &mut self,
        mut clean: usize,
        mut changing: usize,
        held: &[usize],
    ) -> Result<usize> {
        while changing - clean > 1 {
            let middle = clean.midpoint(changing);
            if self.changes([&self.remaining[..middle], held].concat())? {
                changing = middle;
            } else {
                clean = middle;
            }
        }
        Ok(changing)
    }

    fn without_passengers(&mut self, mut set: Set) -> Result<Set> {
        let mut member = 0;
        while member < set.len() {
            let smaller = [&set[..member], &set[member + 1..]].concat();
            if self.changes(smaller.clone())? {
                (set, member) = (smaller, 0);
            } else {
                member += 1;
            }
        }
        Ok(set)
    }

    pub fn changes(&mut self, set: Set) -> Result<bool> {
        if let Some(&known) = self.known.get(&set) {
            return Ok(known);
        }
        let changes = (self.test)(&set)?;
        self.known.insert(set, changes);
        Ok(changes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sets found, and the number of tests with that of the whole list.
    fn search(candidates: usize, oracle: impl Fn(&[usize]) -> bool) -> (Vec<Set>, usize) {
        let mut tests = 1;
        let all: Set = (0..candidates).collect();
        let mut search = Search::new(candidates, oracle(&all), |set: &[usize]| {
            tests += 1;
            Ok(oracle(set))
        });
        let mut sets: Vec<Set> = std::iter::from_fn(|| search.next_set().unwrap()).collect();
        assert!(!search.rest_changes().unwrap());
        sets.sort();
        (sets, tests)
    }

    fn any_of(culprits: &[Set]) -> impl Fn(&[usize]) -> bool {
        |set| culprits.iter().any(|culprit| culprit.iter().all(|member| set.contains(member)))
    }

    #[test]
    fn one_culprit_takes_a_logarithmic_number_of_tests() {
        for (candidates, step, most) in [(50, 1, 9), (100_000, 9973, 20)] {
            for culprit in (0..candidates).step_by(step) {
                let (sets, tests) = search(candidates, |set| set.contains(&culprit));
                assert_eq!(sets, [[culprit]]);
                assert!(tests <= most, "{tests} tests for {culprit}");
            }
        }
    }

    #[test]
    fn nothing_is_searched_when_nothing_changes() {
        assert_eq!(search(50, |_| false), (vec![], 1));
        assert_eq!(search(0, |_| false), (vec![], 1));
    }

    #[test]
    fn dense_culprits_take_about_one_test_each() {
        let (sets, tests) = search(500, |set| !set.is_empty());
        assert_eq!(sets.len(), 500);
        assert!(tests < 530, "{tests}");
    }

    #[test]
    fn independent_culprits_and_teams_are_all_found() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..300 {
            let mut pool: Set = (0..60).collect();
            random.shuffle(&mut pool);
            let mut culprits: Vec<Set> = (0..random.usize(1..6))
                .map(|_| pool.drain(..random.usize(1..5)).collect())
                .collect();
            culprits.iter_mut().for_each(|set| set.sort());
            culprits.sort();
            assert_eq!(search(60, any_of(&culprits)).0, culprits);
        }
    }

    #[test]
    fn what_is_reported_holds_even_where_errors_cancel() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..500 {
            let errors: Vec<i32> = (0..24).map(|_| random.i32(-3..=3)).collect();
            let oracle =
                |set: &[usize]| set.iter().map(|&site| errors[site]).sum::<i32>().abs() > 4;
            let (sets, _) = search(errors.len(), oracle);
            for set in &sets {
                assert!(oracle(set));
                for left_out in set {
                    let smaller: Set =
                        set.iter().copied().filter(|site| site != left_out).collect();
                    assert!(!oracle(&smaller));
                }
            }
            let rest: Set = (0..24).filter(|site| !sets.concat().contains(site)).collect();
            assert!(!oracle(&rest));
        }
    }
}
