//! One object for each folder, so that two checkpoints share all folders that are the same in both.

use std::collections::BTreeMap;

use compact_str::CompactString;

use super::{
    Change, Database, Hash, Version,
    working_copy::{Folders, folders_above},
};
use crate::error::Result;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Item {
    File {
        hash: Hash,
        mode: u32,
    },
    Link {
        hash: Hash,
    },
    Folder {
        hash: Hash,
        mode: u32,
    },
    /// An ignored file that is small enough to keep. It counts as skipped unless it is asked for by name.
    Rescue {
        hash: Hash,
        mode: u32,
    },
    Skipped(Skip),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Skip {
    /// By an ignore file, or as no part of a project: `.git`, a socket, pitree's own files.
    Ignored,
    TooLarge,
    Unreadable,
}

/// By name.
#[derive(Default)]
pub struct Tree(pub Vec<(CompactString, Item)>);

impl Item {
    fn version(item: Option<Self>) -> Version {
        match item {
            Some(Self::File { hash, mode }) => Version::File { hash, mode },
            Some(Self::Link { hash }) => Version::Link { hash },
            Some(Self::Rescue { .. } | Self::Skipped(_)) => Version::Unknown,
            Some(Self::Folder { .. }) | None => Version::Absent,
        }
    }

    fn version_if_kept(item: Option<Self>) -> Version {
        if let Some(Self::Rescue { hash, mode }) = item { Version::File { hash, mode } } else { Self::version(item) }
    }

    fn subtree(item: Option<Self>) -> Option<Hash> {
        if let Some(Self::Folder { hash, .. }) = item { Some(hash) } else { None }
    }
}

impl Tree {
    /// Each item is its name, a NUL, a letter for its kind and, unless it was skipped, its mode and hash.
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.0.len() * 56);
        for (name, item) in &self.0 {
            let (kind, content) = match *item {
                Item::File { hash, mode } => (b'f', Some((mode, hash))),
                Item::Link { hash } => (b'l', Some((0, hash))),
                Item::Folder { hash, mode } => (b'd', Some((mode, hash))),
                Item::Rescue { hash, mode } => (b'r', Some((mode, hash))),
                Item::Skipped(Skip::Ignored) => (b'i', None),
                Item::Skipped(Skip::TooLarge) => (b't', None),
                Item::Skipped(Skip::Unreadable) => (b'u', None),
            };
            bytes.extend(name.as_bytes());
            bytes.extend([0, kind]);
            if let Some((mode, hash)) = content {
                bytes.extend((mode as u16).to_le_bytes());
                bytes.extend(hash.0);
            }
        }
        bytes
    }

    pub fn decode(mut bytes: &[u8]) -> Option<Self> {
        let mut items = Vec::new();
        while !bytes.is_empty() {
            let (name, rest) = bytes.split_at(memchr::memchr(0, bytes)?);
            let ([_, kind], rest) = rest.split_first_chunk()?;
            bytes = rest;
            let mut content = || {
                let (mode, rest) = bytes.split_first_chunk()?;
                let (hash, rest) = rest.split_first_chunk()?;
                bytes = rest;
                Some((u32::from(u16::from_le_bytes(*mode)), Hash(*hash)))
            };
            let item = match kind {
                b'f' => content().map(|(mode, hash)| Item::File { hash, mode })?,
                b'l' => content().map(|(_, hash)| Item::Link { hash })?,
                b'd' => content().map(|(mode, hash)| Item::Folder { hash, mode })?,
                b'r' => content().map(|(mode, hash)| Item::Rescue { hash, mode })?,
                b'i' => Item::Skipped(Skip::Ignored),
                b't' => Item::Skipped(Skip::TooLarge),
                b'u' => Item::Skipped(Skip::Unreadable),
                _ => return None,
            };
            items.push((CompactString::from_utf8(name).ok()?, item));
        }
        Some(Self(items))
    }

    pub fn place_of(&self, name: &str) -> Option<usize> {
        self.0.binary_search_by(|(own, _)| own.as_str().cmp(name)).ok()
    }
}

pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// How two checkpoints differ. Each list is by path.
#[derive(Default)]
pub struct Comparison {
    /// Of files and links that are ignored in neither.
    pub changes: Vec<Change>,
    /// Of the ignored files that are kept for rescue.
    pub ignored: Vec<Change>,
    /// The files and folders that are left out, and that only the first has, or only the second.
    pub vanished: Vec<String>,
    pub appeared: Vec<String>,
}

/// Looks up paths in one checkpoint, and reads each of its folders once.
pub struct TreeReader<'a> {
    database: &'a Database,
    root: Hash,
    read: foldhash::HashMap<Hash, Tree>,
}

impl TreeReader<'_> {
    /// What is inside a skipped folder is skipped too.
    fn item(&mut self, path: &str) -> Result<Option<Item>> {
        let mut item = Some(Item::Folder { hash: self.root, mode: 0 });
        for name in path.split('/') {
            let hash = match item {
                Some(Item::Folder { hash, .. }) => hash,
                Some(Item::Skipped(_)) => break,
                _ => return Ok(None),
            };
            if !self.read.contains_key(&hash) {
                self.read.insert(hash, self.database.tree(hash)?);
            }
            let tree = &self.read[&hash];
            item = tree.place_of(name).map(|place| tree.0[place].1);
        }
        Ok(item)
    }

    pub fn version(&mut self, path: &str) -> Result<Version> {
        self.item(path).map(Item::version)
    }

    /// The same, and also that of an ignored file that is kept for rescue.
    pub fn version_if_kept(&mut self, path: &str) -> Result<Version> {
        self.item(path).map(Item::version_if_kept)
    }

    pub fn has_folder(&mut self, path: &str) -> Result<bool> {
        Ok(Item::subtree(self.item(path)?).is_some())
    }

    /// Those that it has.
    pub fn folders_above(&mut self, path: &str) -> Result<Folders> {
        let mut folders = Folders::new();
        for folder in folders_above(path) {
            if let Some(Item::Folder { mode, .. }) = self.item(folder)? {
                folders.insert(folder.to_owned(), mode);
            }
        }
        Ok(folders)
    }
}

impl Database {
    pub(super) fn tree(&self, hash: Hash) -> Result<Tree> {
        Tree::decode(&self.get(hash)?).ok_or_else(|| self.damaged("a stored folder cannot be read"))
    }

    pub fn reader(&self, root: Hash) -> TreeReader<'_> {
        TreeReader { database: self, root, read: Default::default() }
    }

    pub fn compare(&self, before: Hash, after: Hash) -> Result<Comparison> {
        let mut found = Comparison::default();
        let mut folders = vec![(String::new(), Some(before), Some(after))];
        while let Some((folder, before, after)) = folders.pop() {
            let mut pairs = BTreeMap::<CompactString, [Option<Item>; 2]>::new();
            for (side, hash) in [before, after].into_iter().enumerate() {
                for (name, item) in hash.map(|hash| self.tree(hash)).transpose()?.unwrap_or_default().0 {
                    pairs.entry(name).or_default()[side] = Some(item);
                }
            }
            for (name, pair @ [before, after]) in pairs {
                if before == after {
                    continue;
                }
                let path = join(&folder, &name);
                match pair {
                    [Some(Item::Skipped(_)), None] => found.vanished.push(path.clone()),
                    [None, Some(Item::Skipped(_))] => found.appeared.push(path.clone()),
                    _ => {}
                }
                if pair.contains(&Some(Item::Skipped(Skip::Ignored))) {
                    continue;
                }
                let change =
                    Change { path, before: Item::version_if_kept(before), after: Item::version_if_kept(after) };
                let both_known = change.before != Version::Unknown && change.after != Version::Unknown;
                if both_known && Item::subtree(before) != Item::subtree(after) {
                    folders.push((change.path.clone(), Item::subtree(before), Item::subtree(after)));
                }
                let is_ignored = pair.iter().any(|item| matches!(item, Some(Item::Rescue { .. })));
                if change.before != change.after {
                    if is_ignored { &mut found.ignored } else { &mut found.changes }.push(change);
                }
            }
        }
        [&mut found.changes, &mut found.ignored].into_iter().for_each(|it| it.sort_by(|a, b| a.path.cmp(&b.path)));
        [&mut found.vanished, &mut found.appeared].into_iter().for_each(|paths| paths.sort());
        Ok(found)
    }

    /// A checkpoint like `root`, in which the file at `path`, if there is one, has other bytes.
    pub fn with_content(&self, root: Hash, path: &str, content: Hash) -> Result<Hash> {
        let mut way = Vec::new();
        let mut item = Item::Folder { hash: root, mode: 0 };
        for name in path.split('/') {
            let Item::Folder { hash, .. } = item else { return Ok(root) };
            let tree = self.tree(hash)?;
            let Some(place) = tree.place_of(name) else { return Ok(root) };
            item = tree.0[place].1;
            way.push((tree, place));
        }
        if !matches!(item, Item::File { .. }) {
            return Ok(root);
        }
        let mut new = content;
        for (mut tree, place) in way.into_iter().rev() {
            if let Item::File { hash, .. } | Item::Folder { hash, .. } = &mut tree.0[place].1 {
                *hash = new;
            }
            new = self.put(&tree.encode())?;
        }
        Ok(new)
    }
}
