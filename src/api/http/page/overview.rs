//! The first page: who needs a person, and why.

use askama::Template;

use super::act::{Act, Button};
use super::applications::{Application, Marks};
use super::frame::{Failure, Frame};
use super::listing::{Filter, Listing};
use super::parts::{Badge, CommitLine, Link, Moment, Prose, Tone, count, gist};
use super::picture::Picture;
use super::timeline::Timeline;
use super::verdict::{Condition, awaited};
use super::visit::{Subject, Visit, query};
use crate::policy::target::Applying;

const TARGETS_ON_A_PAGE: usize = 30;
const APPLICATIONS_ON_A_CARD: usize = 4;
const PICTURES: usize = 3;

#[derive(Template)]
#[template(path = "overview.html", whitespace = "minimize")]
struct Overview<'a> {
    frame: Frame,
    /// Of all the applications: how many are of each tone, in words.
    health: Vec<(Tone, String)>,
    search: &'a str,
    show: Option<Filter>,
    choices: Vec<Choice>,
    needy: Vec<Card<'a>>,
    others: Vec<Card<'a>>,
    /// Such as "31 to 60 of 1000", where there are several pages.
    range: Option<String>,
    turns: Vec<Link>,
    pictures: Vec<Picture>,
    more_pictures: usize,
    timeline: Timeline,
}

/// One setting of the filter.
struct Choice {
    label: &'static str,
    href: String,
    number: usize,
    is_chosen: bool,
}

struct Card<'a> {
    name: Link,
    badge: Badge,
    place: String,
    is_suspended: bool,
    is_pinned: bool,
    reason: Option<Prose>,
    out_of_sync_for: Option<Moment>,
    applying: Option<&'a Applying>,
    applied: Option<CommitLine>,
    /// Only if it is another.
    fetched: Option<CommitLine>,
    /// Those that were searched for, or else those that need a look.
    named: Vec<Application>,
    applications: String,
    approve: Option<Button>,
}

pub fn render(visit: &Visit) -> Result<String, Failure> {
    let (all, search, show) = (Listing::all(visit), visit.wishes.search.trim(), visit.wishes.show);
    let sought = search.to_lowercase();
    let found: Vec<_> = all.iter().filter(|listing| sought.is_empty() || listing.mentions(&sought)).collect();
    let admitted = |filter: Option<Filter>| {
        found.iter().copied().filter(move |listing| filter.is_none_or(|filter| filter.admits(listing)))
    };
    let address = |filter: Option<Filter>, page: &str| {
        format!("./{}", query([("q", search), ("show", filter.map_or("", Filter::as_str)), ("page", page)]))
    };
    let choices = [None].into_iter().chain(Filter::ALL.iter().copied().map(Some)).map(|filter| Choice {
        label: filter.map_or("All", Filter::label),
        href: address(filter, ""),
        number: admitted(filter).count(),
        is_chosen: filter == show,
    });

    let total = admitted(show).count();
    let pages = total.div_ceil(TARGETS_ON_A_PAGE).max(1);
    let page = visit.wishes.page.clamp(1, pages);
    let skipped = (page - 1) * TARGETS_ON_A_PAGE;
    let cards = admitted(show).skip(skipped).take(TARGETS_ON_A_PAGE).map(|listing| Card::of(visit, listing, &sought));
    let (needy, others) = cards.partition(|card| card.badge.tone.needs_a_person());
    let turns = [("Previous", page - 1), ("Next", page + 1)].into_iter().filter(|(_, to)| (1..=pages).contains(to));

    let is_whole = sought.is_empty() && show.is_none() && page == 1;
    let (pictures, more_pictures) = if is_whole { Picture::of_promotions(visit, &all, PICTURES) } else { (vec![], 0) };
    let tone = all.first().map_or(Tone::Unknown, |worst| worst.verdict.tone());
    let overview = Overview {
        frame: Frame::new(visit, headline(visit, &all), tone, Vec::new()),
        health: health(&all),
        search,
        show,
        choices: choices.filter(|choice| choice.number > 0 || choice.is_chosen).collect(),
        needy,
        others,
        range: (pages > 1).then(|| format!("{} to {} of {total}", skipped + 1, total.min(page * TARGETS_ON_A_PAGE))),
        turns: turns.map(|(text, to)| Link { text: text.into(), href: address(show, &to.to_string()) }).collect(),
        pictures,
        more_pictures,
        timeline: Timeline::of_all(visit, &all),
    };
    Ok(overview.render()?)
}

/// It is about the worst, whatever is searched for.
fn headline(visit: &Visit, all: &[Listing]) -> String {
    let Some(worst) = all.first() else {
        return if visit.viewer.sees_all() { "The agent is starting" } else { "No target is yours to see" }.into();
    };
    let sentence = worst.verdict.headline(worst.name());
    match all.iter().filter(|listing| Filter::Attention.admits(listing)).count() {
        0 if worst.verdict.condition == Condition::Live => "Everything is in sync and live".into(),
        0 | 1 => sentence,
        2 => format!("{sentence}, and 1 more needs you"),
        needy => format!("{sentence}, and {} more need you", needy - 1),
    }
}

fn health(all: &[Listing]) -> Vec<(Tone, String)> {
    let counts = Marks::tally(all.iter().flat_map(|listing| listing.subject.statuses()));
    counts.into_iter().map(|(badge, number)| (badge.tone, format!("{number} {}", badge.label.to_lowercase()))).collect()
}

impl<'a> Card<'a> {
    fn of(visit: &Visit, listing: &'a Listing, sought: &str) -> Self {
        let (name, statuses) = (listing.name(), listing.subject.statuses());
        let (place, digest, fetched, only) = match &listing.subject {
            Subject::Target(status) => {
                let digest = awaited(status).map(|plan| plan.digest.clone());
                (status.identity.server.to_string(), digest, status.state.fetched.as_ref(), Some(&**status))
            }
            Subject::Group(status) => (count(statuses.len(), "server"), status.digest(), status.fetched(), None),
        };
        let line = |commit| Some(visit.commit(&statuses.first()?.identity.repository, commit));
        let marked = || statuses.iter().flat_map(|status| Marks::of_all(status).map(move |each| (status, each)));
        let mut named: Vec<_> = marked()
            .filter(|(_, (id, marks))| {
                marks.overall.tone.needs_a_person() || (!sought.is_empty() && id.to_string().contains(sought))
            })
            .collect();
        named.sort_by_cached_key(|(_, (id, marks))| (!id.to_string().contains(sought), marks.overall));
        named.truncate(APPLICATIONS_ON_A_CARD);
        let live = marked().filter(|(_, (_, marks))| marks.overall.tone == Tone::Good).count();
        Self {
            name: Link { text: name.to_string(), href: visit.link(name) },
            badge: listing.verdict.badge(),
            place,
            is_suspended: listing.is_suspended(),
            is_pinned: listing.is_pinned(),
            reason: listing.verdict.reason.as_deref().map(gist),
            out_of_sync_for: only
                .and_then(|only| only.state.out_of_sync_since)
                .map(|at| Moment::elapsed(at, visit.now)),
            applying: only.and_then(|only| only.applying.as_ref()),
            applied: listing.applied().and_then(line),
            fetched: fetched.filter(|commit| listing.applied().is_none_or(|at| at.id != commit.id)).and_then(line),
            named: named.into_iter().map(|(status, (id, _))| Application::of(visit, status, id)).collect(),
            applications: format!("{live} of {} live", count(marked().count(), "application")),
            approve: digest.and_then(|digest| Act::Approve.of_plan(&digest).button(visit, name)),
        }
    }
}
