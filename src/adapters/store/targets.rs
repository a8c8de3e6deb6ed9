use std::collections::BTreeSet;

use super::backend::{Backend, Move};
use super::{Reply, Store, StoreError, StoredTarget, Update};
use crate::model::names::ConfigName;
use crate::policy::target::{Heir, Inheritance, Predecessor, TargetState};

impl Store {
    pub fn target(&self, name: ConfigName) -> Reply<StoredTarget> {
        self.ask(move |backend| backend.target(&name))
    }

    pub fn update(&self, update: Update) -> Reply<()> {
        self.ask(move |backend| backend.update(&update))
    }

    /// Takes a configuration in: `staying` run already, and `arriving` are to. Gives what each of these starts from.
    pub fn enrol(&self, staying: BTreeSet<ConfigName>, arriving: Vec<Heir>) -> Reply<Vec<StoredTarget>> {
        self.ask(move |backend| {
            let moves = moves(known(backend, &staying, &arriving)?, &arriving);
            backend.reorganise(&moves)?;
            arriving.iter().map(|heir| backend.target(&heir.name)).collect()
        })
    }
}

fn known(
    backend: &mut dyn Backend,
    staying: &BTreeSet<ConfigName>,
    arriving: &[Heir],
) -> Result<Vec<Predecessor>, StoreError> {
    let mut known = Vec::new();
    for (name, was_removed) in
        backend.names()?.into_iter().filter(|(name, _)| !arriving.is_empty() || !staying.contains(name))
    {
        let state = backend.target(&name)?.state;
        known.push(Predecessor {
            is_configured: staying.contains(&name) || arriving.iter().any(|heir| heir.name == name),
            name,
            state,
            was_removed,
        });
    }
    Ok(known)
}

fn moves(mut known: Vec<Predecessor>, arriving: &[Heir]) -> Vec<Move> {
    let mismarked = known.iter().filter(|target| target.was_removed == target.is_configured);
    let mut moves: Vec<_> =
        mismarked.map(|target| Move::Mark { name: target.name.clone(), is_removed: !target.is_configured }).collect();
    for heir in arriving {
        let (name, stored) = (heir.name.clone(), |name| known.iter().find(|target| target.name == name));
        let anchors = match heir.inheritance(&known) {
            Inheritance::Own => continue,
            Inheritance::Nothing if stored(name.clone()).is_none() => continue,
            Inheritance::Nothing => Default::default(),
            Inheritance::Anchors(former) => {
                stored(former).map(|former| former.state.anchors.clone()).unwrap_or_default()
            }
            Inheritance::Renamed(from) => {
                known.retain(|target| target.name != from);
                moves.push(Move::Rename { from, to: name });
                continue;
            }
        };
        moves.push(Move::Replace { name, state: TargetState { anchors, ..TargetState::default() }.into() });
    }
    moves
}
