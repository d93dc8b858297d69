//! What stands at one path, and a change from one such state to another.

use serde::{Deserialize, Serialize};

/// The BLAKE3 hash of a file's bytes, a link's target or a folder's tree.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Hash(pub [u8; 32]);

impl Hash {
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }
}

impl From<Hash> for String {
    fn from(hash: Hash) -> Self {
        blake3::Hash::from(hash.0).to_hex().to_string()
    }
}

impl TryFrom<String> for Hash {
    type Error = blake3::HexError;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        blake3::Hash::from_hex(hex).map(|hash| Self(hash.into()))
    }
}

/// A folder counts as `Absent`: only files and links have versions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Version {
    Absent,
    File {
        hash: Hash,
        mode: u32,
    },
    Link {
        hash: Hash,
    },
    /// It was skipped, which never means that it was not there.
    Unknown,
}

impl Version {
    pub fn hash(self) -> Option<Hash> {
        match self {
            Self::File { hash, .. } | Self::Link { hash } => Some(hash),
            Self::Absent | Self::Unknown => None,
        }
    }

    pub fn known(self) -> Option<Self> {
        (self != Self::Unknown).then_some(self)
    }

    /// Two unknown versions need not be the same.
    pub fn is(self, other: Self) -> bool {
        self == other && self != Self::Unknown
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// Relative to the project, with `/`.
    pub path: String,
    pub before: Version,
    pub after: Version,
}

impl Change {
    pub fn reversed(self) -> Self {
        Self { path: self.path, before: self.after, after: self.before }
    }
}
