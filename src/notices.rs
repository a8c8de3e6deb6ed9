//! Notifications to chats and other receivers.
