//! Fuzzy matching for completion.

use std::cmp::Reverse;

use nucleo_matcher::{
    Config, Matcher, Utf32Str,
    pattern::{AtomKind, CaseMatching, Normalization, Pattern},
};
use rayon::prelude::*;

/// No name is this long, and matching takes time for each letter.
const MAX_QUERY_BYTES: usize = 300;

/// The places of the names that match, the best first. Names that match equally well keep their order.
pub fn best<T: AsRef<str> + Sync>(query: &str, names: &[T], limit: usize) -> Vec<usize> {
    if query.len() > MAX_QUERY_BYTES {
        return Vec::new();
    }
    let pattern = Pattern::new(query, CaseMatching::Smart, Normalization::Smart, AtomKind::Fuzzy);
    let new_matcher = || (Matcher::new(Config::DEFAULT.match_paths()), Vec::new());
    let rank = |(matcher, letters): &mut (Matcher, Vec<char>), (at, name): (usize, &T)| {
        let name = name.as_ref();
        let score = pattern.score(Utf32Str::new(name, letters), matcher)?;
        // What is typed is more often a part of a file's name than of its folders.
        let last_part = name.trim_end_matches('/').rsplit('/').next().unwrap_or(name);
        let bonus = pattern.score(Utf32Str::new(last_part, letters), matcher).unwrap_or(0);
        Some((Reverse((last_part == query, score + bonus)), at))
    };
    let all = names.par_iter().enumerate().with_min_len(5000);
    let mut ranked: Vec<_> = all.map_init(new_matcher, rank).flatten_iter().collect();
    if ranked.len() > limit {
        ranked.select_nth_unstable(limit);
        ranked.truncate(limit);
    }
    ranked.sort_unstable();
    ranked.into_iter().map(|(_, at)| at).collect()
}
