//! Suggestions for a name that was not found.

/// Up to three of `known` that `name` could be a misspelling of, the nearest first.
pub fn near<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    const LONGEST_COMPARED: usize = 200;
    let name = name.to_lowercase();
    let score = |other: &str| {
        let other = other.to_lowercase();
        let part = if name.len() > 2 && other.contains(&name) { 0.5 } else { 0.0 };
        strsim::normalized_damerau_levenshtein(&name, &other).max(part)
    };
    let mut scored: Vec<_> = known
        .into_iter()
        .filter(|other| other.len().max(name.len()) <= LONGEST_COMPARED)
        .map(|other| (score(other), other))
        .filter(|(score, _)| *score >= 0.5)
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    scored.dedup();
    scored.into_iter().take(3).map(|(_, other)| other).collect()
}

/// `did you mean "a" or "b"?`, if any of `known` is near `name`.
pub fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let quoted: Vec<_> = near(name, known).iter().map(|name| format!("{name:?}")).collect();
    (!quoted.is_empty()).then(|| format!("did you mean {}?", quoted.join(" or ")))
}

/// The first few distinct `names`, quoted, and how many more there are.
pub fn listing<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 16;
    let mut seen = std::collections::HashSet::new();
    let names: Vec<_> = names.into_iter().filter(|name| seen.insert(*name)).collect();
    let quote = |name: &&str| format!("{:?}", name.chars().take(80).collect::<String>());
    let shown = names.iter().take(SHOWN).map(quote).collect::<Vec<_>>().join(", ");
    match names.len() {
        0 => "none".to_owned(),
        1..=SHOWN => shown,
        count => format!("{shown} and {} more", count - SHOWN),
    }
}
