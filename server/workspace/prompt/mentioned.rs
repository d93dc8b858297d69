//! Attaching to a prompt: storing what the editor adds, and turning the text's mentions into content.

use std::{collections::HashSet, path::Path};

use crate::{
    agent::{
        BufferOwner,
        attachment::{Attachment as AttachedFile, FilePart, list_block},
    },
    api::*,
    config::Config,
    data::StoredAttachments,
    error::{Error, ErrorKind, Result},
    input::{
        Line,
        mentions::{self, Mention, Target},
    },
    provider::image,
    session::message::Block,
    store::folder::real,
    text::one_line,
    workspace::{
        OpenSession, Request, Workspace,
        prompt::attachments::{attachment, listed_place},
    },
};

const MAX_ATTACHED: usize = 100;
/// A larger file is only named, and the model reads what it needs.
const MAX_MENTIONED_BYTES: u64 = 50 << 10;

impl Request {
    pub async fn attach(self, params: AttachParams) -> Result<AttachmentMarks> {
        let (open, buffers) = (self.workspace.open(&params.session)?, self.buffers.clone());
        self.on_blocking_thread(move |it| {
            let config = open.config(it);
            let mut added = Vec::new();
            for given in params.attachments.unwrap_or_default() {
                let part = attachment(given)?;
                if part.path.is_dir() {
                    added.push(mentions::of_path(&format!("{}/", config.display_path(&part.path))));
                } else {
                    added.push(it.store(&open, &part.title(&config), part.block(&config, &*buffers)?)?);
                }
            }
            if let Some(encoded) = params.image {
                added.push(it.store(&open, "image", image::fit_encoded(&encoded).ok_or_else(|| no_image("That"))?)?);
            }
            if let Some(PlaceList { title, places }) = params.list {
                let places = places.into_iter().map(listed_place).collect::<Vec<_>>();
                let (label, block) = list_block(&one_line(title.chars(), 60), &places, &config, &*buffers)?;
                added.push(it.store(&open, &label, block)?);
            }
            if added.is_empty() {
                return Err(ErrorKind::InvalidParams.because("There is nothing to attach."));
            }
            Ok(AttachmentMarks { text: added.join(" ") })
        })
        .await
    }

    pub async fn attached(self, AttachedParams { session, text }: AttachedParams) -> Result<Attached> {
        let (open, buffers) = (self.workspace.open(&session)?, self.buffers.clone());
        self.read_until_cancelled(move |it| {
            let config = open.config(it);
            let is_shell_line = matches!(Line::of(&text), Line::Shell { .. });
            let mentions = if is_shell_line { Vec::new() } else { mentions::find(&text, &config) };
            let item = |mention: &Mention| {
                let check = match &mention.target {
                    Target::Image(_) => it.check_sees_images(&open, &config),
                    Target::Stored(id) => {
                        it.stored(&open, id, mention).and_then(|block| it.check_images(&open, &config, &[block]))
                    }
                    Target::File(..) => Ok(()),
                };
                let (label, mark) = (one_line(mention.label.chars(), 200), text[mention.range.clone()].to_owned());
                AttachedItem { label, mark, problem: check.err().map(|error| error.message) }
            };
            Ok(Attached { items: to_attach(&mentions, &*buffers).take(MAX_ATTACHED).map(item).collect() })
        })
        .await
    }
}

fn no_image(what: &str) -> Error {
    ErrorKind::InvalidParams.because(format!("{what} is not a PNG, JPEG, GIF or WebP image that can be read."))
}

/// Each once, and without the files that are only named: those that are large, or not text.
fn to_attach<'a>(mentions: &'a [Mention], buffers: &dyn BufferOwner) -> impl Iterator<Item = &'a Mention> {
    let mut seen = HashSet::new();
    let is_short_text = |path: &Path| {
        let is_short = path.metadata().is_ok_and(|file| file.len() <= MAX_MENTIONED_BYTES);
        is_short
            && (buffers.shown_text(&real(path)).is_some()
                || std::fs::read_to_string(path).is_ok_and(|text| !text.contains('\0')))
    };
    mentions.iter().filter(move |mention| {
        seen.insert(&mention.target) && !matches!(&mention.target, Target::File(path, None) if !is_short_text(path))
    })
}

impl Workspace {
    pub(crate) fn mentioned(
        &self,
        open: &OpenSession,
        config: &Config,
        mentions: &[Mention],
        buffers: &dyn BufferOwner,
    ) -> Result<Vec<Block>> {
        let mentions: Vec<_> = to_attach(mentions, buffers).take(MAX_ATTACHED + 1).collect();
        if mentions.len() > MAX_ATTACHED {
            return Err(ErrorKind::InvalidParams.because(format!("A prompt takes up to {MAX_ATTACHED} attachments.")));
        }
        let of_file = |path: &Path, place| {
            AttachedFile { path: real(path), place, diagnostics: Vec::new() }.block(config, buffers)
        };
        let block = |mention: &Mention| match &mention.target {
            Target::Stored(id) => self.stored(open, id, mention),
            Target::File(path, lines) => {
                of_file(path, lines.map_or(FilePart::Whole, |(first, last)| FilePart::Lines(first, last)))
            }
            Target::Image(path) => {
                let image = of_file(path, FilePart::Whole).ok().filter(|block| matches!(block, Block::Image { .. }));
                image.ok_or_else(|| no_image(&mention.label))
            }
        };
        mentions.into_iter().map(block).collect()
    }

    pub(crate) fn check_images(&self, open: &OpenSession, config: &Config, content: &[Block]) -> Result<()> {
        let has_image = content.iter().any(|block| matches!(block, Block::Image { .. }));
        if has_image { self.check_sees_images(open, config) } else { Ok(()) }
    }

    fn check_sees_images(&self, open: &OpenSession, config: &Config) -> Result<()> {
        let session = open.file.session();
        let model = open.next_model(config, &session, session.position).and_then(|model| open.model(config, &model));
        let why = match model.filter(|model| !model.sees_images() && !model.is_virtual()) {
            _ if config.blocks_images() => {
                "Pi's setting images.blockImages keeps images from the model. Remove the image.".into()
            }
            Some(model) => {
                format!("{} takes only text. Choose a model that sees images, or remove the image.", model.reference)
            }
            None => return Ok(()),
        };
        Err(ErrorKind::InvalidParams.because(format!("{why} A path in backticks is not attached.")))
    }

    /// Returns its mark. Nothing of an ephemeral session reaches the disk.
    fn store(&self, open: &OpenSession, label: &str, block: Block) -> Result<String> {
        let id = StoredAttachments::id_of(&block);
        if open.file.path.is_some() {
            let stored = StoredAttachments::new(self.env.data_folder());
            stored.write(&id, &block)?;
            stored.prune();
        } else {
            open.unstored_attachments.lock().insert(id.clone(), block);
        }
        Ok(mentions::mark(label, &id))
    }

    fn stored(&self, open: &OpenSession, id: &str, mention: &Mention) -> Result<Block> {
        if let Some(block) = open.unstored_attachments.lock().get(id) {
            return Ok(block.clone());
        }
        let gone =
            || ErrorKind::NotFound.because(format!("\"{}\" is no longer stored. Attach it again.", mention.label));
        StoredAttachments::new(self.env.data_folder()).read(id)?.ok_or_else(gone)
    }
}
