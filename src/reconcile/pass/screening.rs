//! What a pass needs to tell an approver a plan's values.

use super::Context;
use crate::plan::Screen;
use crate::policy::target::TargetState;
use crate::reconcile::Loader;

/// If the manifest that was last applied can no longer be read, fewer of the old values are shown.
pub async fn screen(context: &Context, state: &TargetState) -> Screen {
    let (target, applied) = (context.target.clone(), state.applied.as_ref().map(|commit| commit.id.clone()));
    let screen = context.locally(move || {
        let manifest = applied.and_then(|commit| Loader::new(&target, Some(&commit)).without_secrets(None).ok());
        Screen::new(target.config.vars.values().map(|given| &given.text), manifest.as_deref())
    });
    screen.await
}
