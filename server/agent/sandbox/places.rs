//! Finds the places in the project that other programs run. A mount can protect only those that exist, so the project
//! is looked at again after each command.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use ignore::gitignore::Gitignore;
use walkdir::{DirEntry, WalkDir};

use super::cannot;
use crate::{
    agent::executed_places::{elsewhere, is_listed, programs_in},
    checkpoint::Store,
    config::Config,
    error::{Error, Result},
    platform::{self, CLOCK_TICK},
    store::folder::real,
};

const IGNORE_FILE: &str = ".gitignore";
/// Each is one more mount.
const MAX_PLACES: usize = 1000;

/// Which file it is, and where it leads if it is a link. A link's number may be used again at once.
type Identity = (u64, Option<PathBuf>);

pub struct Places {
    project: PathBuf,
    /// Those that no name gives away, in the project or not.
    pub elsewhere: Vec<PathBuf>,
    found: BTreeMap<PathBuf, Identity>,
}

/// It reads a folder again only when that has changed.
#[derive(Default)]
pub struct PlaceFinder {
    folders: HashMap<PathBuf, Arc<Folder>>,
    /// A command must not free one by having its folder ignored.
    ever_found: BTreeSet<PathBuf>,
}

#[derive(Default)]
struct Folder {
    /// Of the folder and its ignore file. `None` if it may change again without getting another.
    stamp: Option<[Option<(Duration, u64)>; 2]>,
    places: Vec<PathBuf>,
    folders: Vec<PathBuf>,
    ignores: Option<Arc<Gitignore>>,
}

impl Places {
    pub fn find(config: &Config, finder: &mut PlaceFinder) -> Result<Self> {
        let project = real(&config.work_folder);
        let mut places = Self { elsewhere: elsewhere(config, &project), project, found: BTreeMap::new() };
        if config.copy_view().is_some() {
            // The attempt's Pi is not confined, and its extensions may run git.
            let layout = config.env.git().around(&places.project).map(|repository| repository.layout());
            let of_git =
                layout.iter().flat_map(|it| ["config", "hooks"].map(|name| real(&it.common_folder.join(name))));
            places.found = of_git.filter(|place| place.exists()).map(|place| (place, Identity::default())).collect();
            return Ok(places);
        }
        places.found = places.look(finder);
        if places.found.len() > MAX_PLACES {
            return Err(cannot(
                "the project has over 1,000 places that other programs run, outside its ignored folders",
            ));
        }
        Ok(places)
    }

    fn look(&self, finder: &mut PlaceFinder) -> BTreeMap<PathBuf, Identity> {
        let named = finder.find(&self.project);
        let targets = Vec::from_iter(named.iter().filter(|place| place.is_symlink()).map(|link| real(link)));
        let all = named.into_iter().chain(targets).chain(self.elsewhere.clone());
        let identified = |place: PathBuf| {
            let identity = (platform::last_change(&place.symlink_metadata().ok()?).1, place.read_link().ok());
            Some((place, identity))
        };
        all.filter(|place| place.starts_with(&self.project) && *place != self.project).filter_map(identified).collect()
    }

    /// A link cannot be mounted on. One that is replaced counts as new.
    pub fn to_protect(&self) -> impl Iterator<Item = &Path> {
        self.found.iter().filter(|(_, (_, target))| target.is_none()).map(|(place, _)| place.as_path())
    }

    /// None of them lies in another. One that has only moved with its folder is not new.
    pub fn new_ones(&self, finder: &mut PlaceFinder) -> Vec<PathBuf> {
        let is_known = |place: &PathBuf, identity: &Identity| {
            self.found.iter().any(|(known, same)| same == identity && known.file_name() == place.file_name())
        };
        let mut new =
            Vec::from_iter(self.look(finder).into_iter().filter(|(place, it)| !is_known(place, it)).map(|it| it.0));
        new.dedup_by(|inner, outer| inner.starts_with(outer));
        new
    }
}

impl PlaceFinder {
    /// It enters no ignored folder, and none with installed packages.
    fn find(&mut self, project: &Path) -> Vec<PathBuf> {
        let (mut places, mut seen) = (Vec::new(), HashMap::new());
        let mut ahead = vec![(project.to_owned(), Vec::<Arc<Gitignore>>::new())];
        while let Some((path, mut ignores)) = ahead.pop() {
            let stamp = stamp_of(&path);
            let known = self.folders.remove(&path).filter(|known| stamp.is_some() && known.stamp == stamp);
            let folder = known.unwrap_or_else(|| Arc::new(Folder { stamp, ..read(&path) }));
            places.extend(folder.places.clone());
            ignores.extend(folder.ignores.clone());
            for inner in &folder.folders {
                let rule = ignores.iter().rev().map(|rules| rules.matched(inner, true)).find(|rule| !rule.is_none());
                match programs_in(inner) {
                    Some(programs) => places.push(programs),
                    None if rule.is_some_and(|rule| rule.is_ignore()) => {}
                    None => ahead.push((inner.clone(), ignores.clone())),
                }
            }
            seen.insert(path, folder);
        }
        self.folders = seen;
        self.ever_found.extend(places);
        self.ever_found.retain(|place| place.parent().is_some_and(|folder| real(folder) == folder));
        self.ever_found.iter().cloned().collect()
    }
}

fn stamp_of(folder: &Path) -> Option<[Option<(Duration, u64)>; 2]> {
    let stamp =
        [folder, &folder.join(IGNORE_FILE)].map(|path| path.metadata().ok().map(|it| platform::last_change(&it)));
    let settled = SystemTime::UNIX_EPOCH.elapsed().ok()?.saturating_sub(CLOCK_TICK);
    stamp.iter().flatten().all(|(changed, _)| *changed < settled).then_some(stamp)
}

fn read(path: &Path) -> Folder {
    let mut folder = Folder::default();
    for entry in fs::read_dir(path).into_iter().flatten().flatten() {
        match &*entry.file_name().to_string_lossy() {
            name if is_listed(name) => folder.places.push(entry.path()),
            IGNORE_FILE => folder.ignores = Some(Arc::new(Gitignore::new(entry.path()).0)),
            // To git, such a folder is a repository too.
            "HEAD" if path.join("refs").exists() => {
                folder.places.extend(["config", "hooks"].map(|name| path.join(name)))
            }
            _ if entry.file_type().is_ok_and(|it| it.is_dir()) => folder.folders.push(entry.path()),
            _ => {}
        }
    }
    folder
}

/// Whether all that it holds is as the user has just saved it, or as git's HEAD has it, which no confined command can move.
pub fn is_the_users(place: &Path, config: &Config, store: &Store) -> bool {
    const MAX_BYTES: u64 = 16 << 20;
    let mut git =
        config.env.git().around(&real(&config.work_folder)).map(|repository| (repository.objects(), repository));
    let mut is_known = |entry: DirEntry| {
        let file = entry.path();
        let bytes = match entry.file_type() {
            kind if kind.is_symlink() => file.read_link().ok()?.into_os_string().into_encoded_bytes(),
            kind if kind.is_file() && entry.metadata().ok()?.len() <= MAX_BYTES => fs::read(file).ok()?,
            kind => return Some(kind.is_dir()),
        };
        if store.last_saves(file).contains(&bytes) {
            return Some(true);
        }
        let (objects, repository) = git.as_mut()?;
        Some(objects.read(&format!("HEAD:{}", repository.name_of(file)?), MAX_BYTES).ok()??.1? == bytes)
    };
    WalkDir::new(place)
        .follow_root_links(false)
        .into_iter()
        .all(|entry| entry.ok().and_then(&mut is_known) == Some(true))
}

/// Gives it a name that no program looks for. Returns both names.
pub fn hold(place: &Path) -> Result<(PathBuf, PathBuf)> {
    let mut held = place.with_added_extension("held");
    while held.symlink_metadata().is_ok() {
        held.add_extension("held");
    }
    fs::rename(place, &held).map_err(Error::io("rename", place)).map(|()| (place.to_owned(), held))
}
