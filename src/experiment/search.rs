//! Finds which of a list of candidates change a result, the gravest first, by testing sets of them.
//!
//! A set is halved with one test: if its first half does about as much harm as the whole, the
//! search goes on there, and else in the second. The other half waits, ranked by the harm that it
//! did or may do. That finds the candidates that matter alone. If those that remain still change
//! the result, bisecting on the length of a prefix finds some that matter together.
//!
//! Rounding errors can cancel, so a set may change nothing although a part of it does. Nothing
//! reported is therefore inferred: each set was tested alone and without each of its members, and
//! the remainder was tested as a whole.

use super::error::Result;
use super::oracle::{Oracle, Set};
use super::subject::Finding;

/// A half that does this share of the whole's harm is taken to hold its cause.
const MOST_OF_THE_HARM: f64 = 0.75;
/// After this many culprits, where a third of all tried are, small sets are tried one by one.
const DENSE_AFTER: usize = 6;
const SMALL_SET: usize = 32;
/// So many descents in a row end in nothing where errors only add up.
const MOST_MISSES: usize = 12;
/// Last bits combine in more ways than anyone will read, and each member costs several runs.
const MOST_TEAMS: usize = 4;
/// Unless it is the only answer.
const LARGEST_TEAM: usize = 8;

struct Lead {
    set: Set,
    /// Until it is measured, that of the set that it was part of.
    gravity: f64,
    is_measured: bool,
}

pub struct Search<'a, 'o> {
    oracle: &'a mut Oracle<'o>,
    /// The candidates that are in no set found so far.
    remaining: Set,
    leads: Vec<Lead>,
    found: usize,
    teams: usize,
    cleared: usize,
}

impl<'a, 'o> Search<'a, 'o> {
    /// Only `suspects` can matter alone. `all` is what all the candidates do together.
    pub fn new(oracle: &'a mut Oracle<'o>, candidates: usize, suspects: Set, all: Finding) -> Self {
        let remaining: Set = (0..candidates).collect();
        let lead = Lead { set: suspects, gravity: all.gravity(), is_measured: true };
        oracle.record(remaining.clone(), Some(all));
        Self { oracle, remaining, leads: vec![lead], found: 0, teams: 0, cleared: 0 }
    }

    /// Another minimal set that changes the result, as long as there is one worth finding.
    pub fn next_set(&mut self) -> Result<Option<Set>> {
        // A lone culprit is common, so the first is followed by a test of all the rest.
        if self.found == 1 && !self.rest_changes()? {
            return Ok(None);
        }
        let set = match self.next_alone()? {
            Some(set) => Some(set),
            None => self.next_team()?,
        };
        if let Some(set) = &set {
            self.remaining.retain(|candidate| set.binary_search(candidate).is_err());
            self.found += 1;
            self.teams += usize::from(set.len() > 1);
        }
        Ok(set)
    }

    /// Whether the candidates that are in no set found so far change the result together.
    pub fn rest_changes(&mut self) -> Result<bool> {
        self.oracle.changes(&self.remaining)
    }

    fn next_alone(&mut self) -> Result<Option<Set>> {
        let mut misses = 0;
        while !self.leads.is_empty() && misses < MOST_MISSES && !self.oracle.is_unreliable() {
            let gravest = (0..self.leads.len())
                .max_by(|&a, &b| self.leads[a].gravity.total_cmp(&self.leads[b].gravity));
            // After a miss, the sets that the descent passed are the quickest way to a first culprit.
            let next = gravest.filter(|_| misses == 0 || self.found > 0);
            let next = next.unwrap_or(self.leads.len() - 1);
            let Lead { set, gravity, is_measured } = self.leads.remove(next);
            let is_dense = self.found >= DENSE_AFTER && self.cleared <= 2 * self.found;
            if is_dense && (2..=SMALL_SET).contains(&set.len()) {
                let alone = |&one| Lead { set: vec![one], gravity, is_measured: false };
                self.leads.extend(set.iter().rev().map(alone));
            } else if !is_measured {
                if let Some(gravity) = self.measure(&set)? {
                    self.leads.push(Lead { set, gravity, is_measured: true });
                }
            } else {
                let one = self.descend(set, gravity)?;
                if self.oracle.surely_changes(&one)? {
                    return Ok(Some(one));
                }
                (self.cleared, misses) = (self.cleared + 1, misses + 1);
            }
        }
        self.leads.clear();
        Ok(None)
    }

    fn measure(&mut self, set: &[usize]) -> Result<Option<f64>> {
        // A lead of one is sure to be measured as it is, and the last of equals comes first.
        let waiting =
            self.leads.iter().rev().filter(|lead| !lead.is_measured && lead.set.len() == 1);
        let later = Vec::from_iter(waiting.take(SMALL_SET).map(|lead| &lead.set[..]));
        let gravity = self.oracle.finding_before(set, &later)?.map(Finding::gravity);
        self.cleared += if gravity.is_none() { set.len() } else { 0 };
        Ok(gravity)
    }

    /// The member that is likeliest to have done the harm.
    fn descend(&mut self, mut set: Set, mut whole: f64) -> Result<Set> {
        while set.len() > 1 {
            let second = set.split_off(set.len() / 2);
            match self.measure(&set)? {
                Some(gravity) if gravity >= MOST_OF_THE_HARM * whole => {
                    self.leads.push(Lead { set: second, gravity: whole, is_measured: false });
                    whole = gravity;
                }
                Some(gravity) => {
                    let set = std::mem::replace(&mut set, second);
                    self.leads.push(Lead { set, gravity, is_measured: true });
                }
                None => set = second,
            }
        }
        Ok(set)
    }

    fn next_team(&mut self) -> Result<Option<Set>> {
        while self.teams < MOST_TEAMS
            && !self.oracle.is_unreliable()
            && self.oracle.surely_changes(&self.remaining)?
        {
            let Some(team) = self.gather_team()? else { break };
            let team = self.without_passengers(team)?;
            if self.oracle.surely_changes(&team)? {
                return Ok(Some(team));
            }
        }
        Ok(None)
    }

    /// The candidate that tips a prefix is a member, and its partners come before it.
    fn gather_team(&mut self) -> Result<Option<Set>> {
        let mut team = Set::new();
        let (mut length, mut stride) = (self.remaining.len(), self.remaining.len());
        while !self.oracle.changes(&team)? {
            if team.len() == LARGEST_TEAM && self.found > 0 {
                return Ok(None);
            }
            let tipping = self.shortest_prefix(length, stride, &team)? - 1;
            team.insert(0, self.remaining[tipping]);
            if !self.oracle.surely_changes(&[&self.remaining[..tipping], &team].concat())? {
                // It tipped by chance, which the oracle now knows.
                return Ok(Some(Set::new()));
            }
            // The members of a large team lie close together.
            stride = if team.len() > 2 { length - tipping } else { tipping };
            length = tipping;
        }
        Ok(Some(team))
    }

    /// A length at which a prefix, together with `held`, starts to change the result. One of
    /// `changing` does, and the empty one does not.
    fn shortest_prefix(
        &mut self,
        mut changing: usize,
        mut stride: usize,
        held: &[usize],
    ) -> Result<usize> {
        let Self { oracle, remaining, .. } = self;
        let mut changes = |length: usize| oracle.changes(&[&remaining[..length], held].concat());
        while stride < changing && changes(changing - stride)? {
            (changing, stride) = (changing - stride, 2 * stride);
        }
        let mut clean = changing.saturating_sub(stride);
        while changing - clean > 1 {
            let middle = clean.midpoint(changing);
            *if changes(middle)? { &mut changing } else { &mut clean } = middle;
        }
        Ok(changing)
    }

    fn without_passengers(&mut self, mut team: Set) -> Result<Set> {
        let (mut member, mut needed) = (0, 0);
        while needed < team.len() {
            member %= team.len();
            let smaller = [&team[..member], &team[member + 1..]].concat();
            if self.oracle.ever_changes(&smaller)? {
                (team, needed) = (smaller, 0);
            } else {
                (member, needed) = (member + 1, needed + 1);
            }
        }
        Ok(team)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compare::{Change, Effect};

    #[derive(Debug, Default)]
    struct Found {
        /// Each with the number of tests so far, that of the whole list included.
        sets: Vec<(Set, usize)>,
        tests: usize,
        rest_changes: bool,
    }

    impl Found {
        fn sorted(&self) -> Vec<Set> {
            let mut sets: Vec<_> = self.sets.iter().map(|(set, _)| set.clone()).collect();
            sets.sort();
            sets
        }
    }

    /// `harm` is given a set and the number of the test, and gives 0 for no change.
    fn search(
        candidates: usize,
        is_deterministic: bool,
        harm: impl Fn(&[usize], usize) -> f64,
    ) -> Found {
        let tests = std::cell::Cell::new(0);
        let mut run = |set: &[usize], _: &[&[usize]]| {
            tests.update(|tests| tests + 1);
            let harm = harm(set, tests.get());
            let effect = Some(Effect::of_element(Change::Value, 1, harm, harm));
            Ok((harm > 0.0).then_some(Finding { effect, abort: None }))
        };
        let all: Set = (0..candidates).collect();
        let Some(finding) = run(&all, &[]).unwrap() else { return Found::default() };
        let mut oracle = Oracle::new(&mut run, is_deterministic);
        let mut search = Search::new(&mut oracle, candidates, all, finding);
        let sets =
            std::iter::from_fn(|| Some((search.next_set().unwrap()?, tests.get()))).collect();
        Found { sets, rest_changes: search.rest_changes().unwrap(), tests: tests.get() }
    }

    fn any_of(culprits: &[Set], set: &[usize]) -> bool {
        culprits.iter().any(|culprit| culprit.iter().all(|member| set.contains(member)))
    }

    #[test]
    fn one_culprit_takes_a_logarithmic_number_of_tests() {
        for (candidates, step, most) in [(50, 1, 9), (100_000, 9973, 20)] {
            for culprit in (0..candidates).step_by(step) {
                let found = search(candidates, true, |set, _| set.contains(&culprit).into());
                assert_eq!(found.sorted(), [[culprit]]);
                assert!(found.tests <= most && !found.rest_changes, "{found:?}");
            }
        }
    }

    #[test]
    fn the_gravest_comes_first_and_last_bits_take_about_one_test_each() {
        for grave in (0..1000).step_by(111) {
            let harm = |set: &[usize], _| {
                1e-7 * (set.len() as f64).sqrt() + 1e-3 * f64::from(set.contains(&grave))
            };
            let found = search(1000, true, harm);
            assert_eq!((&found.sets[0].0[..], found.sets.len()), (&[grave][..], 1000));
            assert!(found.sets[0].1 <= 12, "{} tests", found.sets[0].1);
            assert!(found.tests < 1120, "{} tests", found.tests);
        }
    }

    #[test]
    fn culprits_come_in_the_order_of_their_harm() {
        let harms = [(90, 1.0), (3, 1e-2), (200, 1e-4), (91, 1e-6)];
        let harm =
            |set: &[usize], _| harms.iter().filter(|h| set.contains(&h.0)).map(|h| h.1).sum();
        let found = search(252, true, harm);
        assert!(found.sets.iter().map(|(set, _)| set[0]).eq(harms.map(|(culprit, _)| culprit)));
        assert!(found.tests < 50, "{} tests", found.tests);
    }

    #[test]
    fn errors_that_only_add_up_do_not_cost_a_search_for_each() {
        // Any twelve exceed the tolerance, and one does so alone.
        let harm = |set: &[usize], _| match set.contains(&17) {
            true => 1.0,
            false => 1e-7 * set.len().saturating_sub(11) as f64,
        };
        let found = search(1000, true, harm);
        assert_eq!((found.sorted(), found.rest_changes), (vec![vec![17]], true));
        assert!(found.tests < 200, "{} tests", found.tests);
    }

    #[test]
    fn independent_culprits_and_teams_are_all_found() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..300 {
            let mut pool: Set = (0..60).collect();
            random.shuffle(&mut pool);
            let mut culprits: Vec<Set> = (0..random.usize(1..=MOST_TEAMS))
                .map(|_| pool.drain(..random.usize(1..5)).collect())
                .collect();
            culprits.iter_mut().for_each(|set| set.sort());
            culprits.sort();
            let found = search(60, true, |set, _| any_of(&culprits, set).into());
            assert_eq!((found.sorted(), found.rest_changes), (culprits, false));
        }
    }

    #[test]
    fn the_only_answer_is_found_however_large() {
        let team: Set = (10..40).collect();
        let found = search(60, true, |set, _| any_of(std::slice::from_ref(&team), set).into());
        assert_eq!(found.sorted(), [team]);
    }

    #[test]
    fn one_wrong_answer_at_any_time_convicts_nobody() {
        for culprits in [vec![], vec![vec![7]], vec![vec![2], vec![5, 11]]] {
            for fluke in 1..80 {
                let found =
                    search(16, false, |set, n| (any_of(&culprits, set) ^ (n == fluke)).into());
                let sets = found.sorted();
                assert!(sets.iter().all(|set| culprits.contains(set)), "{fluke}: {found:?}");
                let found =
                    search(16, false, |set, n| (any_of(&culprits, set) | (n == fluke)).into());
                assert_eq!(found.sorted(), culprits, "{fluke}");
            }
        }
    }

    #[test]
    fn what_is_reported_holds_even_where_errors_cancel() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..500 {
            let errors: Vec<i32> = (0..24).map(|_| random.i32(-3..=3)).collect();
            let changes =
                |set: &[usize]| set.iter().map(|&site| errors[site]).sum::<i32>().abs() > 4;
            let found = search(errors.len(), true, |set, _| changes(set).into());
            let sets = found.sorted();
            for set in &sets {
                assert!(changes(set));
                for left_out in set {
                    let smaller: Set =
                        set.iter().copied().filter(|site| site != left_out).collect();
                    assert!(!changes(&smaller));
                }
            }
            let rest: Set = (0..24).filter(|site| !sets.concat().contains(site)).collect();
            assert_eq!(changes(&rest), found.rest_changes);
        }
    }
}
