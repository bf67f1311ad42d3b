//! What the model of a conversation must still be told, such as that its work was undone from another Pi.
//!
//! Each message is a file, `receipts/messages/<digest of the conversation>.<time>.<id>.json`, so writers need no lock.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::store::files;
use crate::store::retention::Sweep;
use crate::{OrLog, Result, digest};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Message {
    version: u32,
    text: String,
}

pub fn leave(receipts: &Path, conversation: &str, text: &str) -> Result<()> {
    let folder = receipts.join("messages");
    let name = format!(
        "{}{:016}.{}.json",
        prefix(conversation),
        files::now_ms(),
        files::new_id()
    );
    files::create_folder(&folder)?;
    files::save(
        &folder.join(name),
        &Message {
            version: VERSION,
            text: text.into(),
        },
    )
}

/// Gives a conversation's messages, oldest first, and deletes them.
pub fn take(receipts: &Path, conversation: &str) -> Vec<String> {
    let (mut own, prefix) = (
        files::entries(&receipts.join("messages")),
        prefix(conversation),
    );
    own.retain(|file| {
        file.file_name()
            .is_some_and(|name| name.to_string_lossy().starts_with(&prefix))
    });
    own.sort();
    let take_one = |file: &Path| {
        let message: Message = files::load(file, VERSION).or_log("reading a message")??;
        fs::remove_file(file).or_log("removing a message")?;
        Some(message.text)
    };
    own.iter().filter_map(|file| take_one(file)).collect()
}

/// Deletes the messages that nobody has come for within the age limit of receipts.
pub fn remove_expired(sweep: &Sweep) {
    for file in files::entries(&sweep.blobs.folder.join("messages")) {
        if files::age(&file).is_some_and(|age| sweep.limits.is_past_age(age)) {
            sweep.remove(&file);
        }
    }
}

fn prefix(conversation: &str) -> String {
    format!("{}.", digest::of_bytes(conversation.as_bytes()))
}
