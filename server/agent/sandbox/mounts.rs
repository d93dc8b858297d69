//! What a confined command sees of the disk.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
};

use super::Places;
use crate::{agent::scratch::Scratch, config::Config, platform, store::folder::real};

/// In the home folder: credentials, and the history of what was typed.
const HIDDEN: &str = ".ssh .gnupg .aws .azure .kube .docker .oci .config/gcloud .config/gh .config/glab-cli .config/hub \
    .config/doctl .config/op .config/rclone .config/sops .config/containers/auth.json .config/git/credentials .git-credentials \
    .netrc .npmrc .pypirc .pgpass .my.cnf .vault-token .terraform.d .terraformrc .cargo/credentials .cargo/credentials.toml \
    .gem/credentials .m2/settings.xml .gradle/gradle.properties .cache/huggingface/token .password-store .local/share/keyrings \
    .claude .claude.json .codex .gemini .mozilla .config/google-chrome .config/chromium .bash_history .zsh_history";
const HIDDEN_OF_PI: [&str; 5] = ["auth.json", "mcp-auth.json", "mcp.json", "models.json", "sessions"];
const HIDDEN_ELSEWHERE: [&str; 2] = ["/run/user", "/run/secrets"];
const NAMING_HIDDEN: [&str; 7] = [
    "AWS_SHARED_CREDENTIALS_FILE",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "CLOUDSDK_CONFIG",
    "KUBECONFIG",
    "GH_CONFIG_DIR",
    "DOCKER_CONFIG",
    "GNUPGHOME",
];

/// In the home folder. What a command writes there is gone when it ends.
const CACHES: &str =
    ".cache .cargo .rustup .npm .yarn .bun .deno .local/share/pnpm go .m2 .gradle .nuget .dotnet .mix .hex";
const NAMING_CACHES: [&str; 6] =
    ["XDG_CACHE_HOME", "CARGO_HOME", "RUSTUP_HOME", "GOPATH", "GOCACHE", "npm_config_cache"];

const TEMPORARY: &str = "/tmp";

#[derive(PartialEq)]
enum Mount {
    ReadOnly(PathBuf),
    Writable(PathBuf),
    Overlay,
    EmptyFolder,
}

/// By place. In this order a folder comes before what is in it.
pub struct Mounts {
    by_place: BTreeMap<PathBuf, Mount>,
    variables: Vec<(&'static str, &'static str)>,
}

impl Mounts {
    pub fn new(config: &Config, scratch: &Scratch, places: &Places, has_overlays: bool) -> io::Result<Self> {
        let (env, project) = (&config.env, real(&config.work_folder));
        let (temporary, empty) = (scratch.folder.join("tmp"), scratch.folder.join("empty"));
        platform::create_private_dir(&temporary)?;
        fs::write(&empty, "")?;
        let in_home = |names: &'static str| names.split(' ').map(|name| env.home().join(name));
        let named_by = |names: &'static [&str]| names.iter().filter_map(|name| env.variable(name)).map(PathBuf::from);
        let existing = |places: Vec<PathBuf>| places.into_iter().filter_map(|place| dunce::canonicalize(place).ok());
        let mut by_place = BTreeMap::new();

        // The command's own /tmp would cover these.
        let repository = Vec::from_iter(env.git().around(&project).map(|repository| repository.top));
        let needed =
            [vec![env.home(), config.agent_dir.clone()], repository, env.program_folders(), places.elsewhere.clone()]
                .concat();
        for place in existing(needed).filter(|place| place.starts_with(TEMPORARY) && !place.starts_with(&project)) {
            by_place.insert(place.clone(), Mount::ReadOnly(place));
        }
        let caches = existing(in_home(CACHES).chain(named_by(&NAMING_CACHES)).collect());
        for cache in caches.filter(|cache| cache.is_dir() && !cache.starts_with(&project)) {
            by_place.insert(cache.clone(), if has_overlays { Mount::Overlay } else { Mount::ReadOnly(cache) });
        }
        // A copy's git folder may lie outside it.
        for folder in config.copy_view().iter().flat_map(|view| &view.overlaid).filter(|it| !it.starts_with(&project)) {
            by_place.retain(|place, _| !place.starts_with(folder));
            by_place.insert(folder.clone(), Mount::Writable(folder.clone()));
        }
        by_place.extend(places.to_protect().map(|place| (place.to_owned(), Mount::ReadOnly(place.to_owned()))));
        let mut hidden = Vec::from_iter(in_home(HIDDEN).chain(named_by(&NAMING_HIDDEN)));
        hidden.extend(HIDDEN_OF_PI.map(|name| config.agent_dir.join(name)));
        hidden.extend(HIDDEN_ELSEWHERE.map(PathBuf::from));
        hidden.extend(env.variable("CARGO_HOME").map(|home| Path::new(home).join("credentials.toml")));
        hidden.extend([env.data_folder(), config.storage().cache]);
        for place in existing(hidden) {
            let mount = if place.is_dir() { Mount::EmptyFolder } else { Mount::ReadOnly(empty.clone()) };
            by_place.retain(|other, _| !other.starts_with(&place) || other.starts_with(&project));
            by_place.insert(place, mount);
        }
        by_place.insert(TEMPORARY.into(), Mount::Writable(temporary.clone()));
        by_place.insert(scratch.output(), Mount::ReadOnly(scratch.output()));
        by_place.insert(project.clone(), Mount::Writable(project));

        // bubblewrap makes the places to mount on, and must not follow a link that an earlier command has left there.
        let below = by_place.keys().filter_map(|place| place.strip_prefix(TEMPORARY).ok());
        for place in
            below.flat_map(|place| Vec::from_iter(place.ancestors()).into_iter().rev()).map(|it| temporary.join(it))
        {
            if place.is_symlink() {
                fs::remove_file(place)?;
            }
        }
        let mut variables = vec![("TMPDIR", TEMPORARY)];
        for (name, usual, stand_in) in
            [("XDG_CACHE_HOME", ".cache", "/tmp/.cache"), ("npm_config_cache", ".npm", "/tmp/.npm")]
        {
            let cache = real(&env.variable(name).map_or(env.home().join(usual), PathBuf::from));
            variables.extend((by_place.get(&cache) != Some(&Mount::Overlay)).then_some((name, stand_in)));
        }
        Ok(Self { by_place, variables })
    }

    pub fn arguments(&self) -> Vec<OsString> {
        let mut arguments = Vec::from(["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"].map(OsString::from));
        for (place, mount) in &self.by_place {
            arguments.extend(match mount {
                Mount::ReadOnly(source) => vec!["--ro-bind".into(), source.into()],
                Mount::Writable(source) => vec!["--bind".into(), source.into()],
                Mount::Overlay => vec!["--overlay-src".into(), place.into(), "--tmp-overlay".into()],
                Mount::EmptyFolder => vec![OsString::from("--tmpfs")],
            });
            arguments.push(place.into());
        }
        // Last, since the project may lie in one.
        let emptied = self.by_place.iter().filter(|(_, mount)| **mount == Mount::EmptyFolder);
        arguments.extend(emptied.flat_map(|(place, _)| ["--remount-ro".into(), place.into()]));
        arguments
    }

    pub fn variables(&self) -> Vec<(&'static str, &'static str)> {
        self.variables.clone()
    }
}
