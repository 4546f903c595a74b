//! The odd ones out among a log's ordinary lines, such as one resource that is replaced among 140 that are created.

use super::scan::{FastMap, Kind, Scan};

/// If more lines than this are unlike all others, being so is no news.
const MAX_OUTLIERS: usize = 20;
/// A role with at most this many templates, and at least this many lines, is a list of like things.
const MAX_TEMPLATES_IN_LIST: usize = 6;
const MIN_LINES_IN_LIST: usize = 20;

/// The lines that have one opening, and so play one role.
#[derive(Default)]
struct Role {
    lines: usize,
    templates: usize,
    most_common: usize,
}

/// The rarest first.
pub(super) fn outliers<'s, 'a>(scan: &'s Scan<'a>) -> Vec<&'s Kind<'a>> {
    let mut roles = FastMap::<Role>::default();
    for kind in &scan.kinds {
        let role = roles.entry(kind.template.opening).or_default();
        role.lines += kind.count;
        role.templates += 1;
        role.most_common = role.most_common.max(kind.count);
    }
    let role = |kind: &Kind| &roles[&kind.template.opening];
    let is_minority = |kind: &Kind| {
        let role = role(kind);
        role.templates <= MAX_TEMPLATES_IN_LIST
            && role.lines >= MIN_LINES_IN_LIST
            && kind.count * 3 <= role.most_common
    };
    let is_rare = |kind: &Kind| kind.count <= 2;
    let has_rare_role = |kind: &Kind| role(kind).lines <= 2;
    let are_few = |is_odd: &dyn Fn(&Kind) -> bool| {
        !scan.has_more_kinds && scan.kinds.iter().filter(|kind| is_odd(kind)).count() <= MAX_OUTLIERS
    };
    let shows_rare = are_few(&is_rare);
    let shows_rare_roles = are_few(&has_rare_role);
    let mut outliers = Vec::from_iter(scan.kinds.iter().filter(|kind| {
        is_minority(kind) || (shows_rare && is_rare(kind)) || (shows_rare_roles && has_rare_role(kind))
    }));
    outliers.sort_by_key(|kind| (!is_minority(kind), kind.count));
    outliers.truncate(MAX_OUTLIERS);
    outliers
}

/// The few templates that most of the log is made of, the most common first.
pub(super) fn bulk<'s, 'a>(scan: &'s Scan<'a>) -> Vec<&'s Kind<'a>> {
    let lines = scan.last.map_or(0, |last| last.number);
    let mut bulk = Vec::from_iter(scan.kinds.iter().filter(|kind| kind.count * 5 >= lines.max(100)));
    bulk.sort_by_key(|kind| std::cmp::Reverse(kind.count));
    bulk.truncate(2);
    bulk
}
