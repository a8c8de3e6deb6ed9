//! Keeps Noust servers equal to the manifests in a git repository.

mod secret;
