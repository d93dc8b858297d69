//! The `read` tool. It sees unsaved buffers.

use std::path::PathBuf;

use serde::Deserialize;

use super::{MAX_BYTES, MAX_LINES, Output, Toolbox, refusal};
use crate::{
    agent::{Run, files::read_bytes},
    error::{Result, blocking},
    lenient::or_quoted,
    provider::image,
    session::message::Block,
    text::{head, without_bom},
};

#[derive(Deserialize)]
pub struct Arguments {
    path: String,
    #[serde(default, deserialize_with = "or_quoted")]
    offset: Option<f64>,
    #[serde(default, deserialize_with = "or_quoted")]
    limit: Option<f64>,
}

impl Toolbox {
    pub(super) async fn read(&self, run: &Run, path: PathBuf, arguments: Arguments) -> Result<Output> {
        let text = match run.user.buffers.buffer(&path) {
            Some(buffer) => buffer.text,
            None => {
                let path = path.clone();
                let load = move || Ok(read_bytes(&path)?.map(|bytes| (image::fit(&bytes), bytes)));
                match blocking(load).await?.ok_or_else(|| refusal(format!("{} does not exist.", arguments.path)))? {
                    (Some(image), _) => {
                        return Ok(Output {
                            content: vec![Block::text(arguments.path), image],
                            details: None,
                            is_error: false,
                        });
                    }
                    (None, bytes) => String::from_utf8_lossy(&bytes).into_owned(),
                }
            }
        };
        let page =
            page(without_bom(&text), arguments.offset.unwrap_or(1.0) as usize, arguments.limit.map(|it| it as usize))?;
        self.note_seen(path, text);
        Ok(page.into())
    }
}

fn page(text: &str, offset: usize, limit: Option<usize>) -> Result<String> {
    let (first, total) = (offset.max(1), text.split_inclusive('\n').count());
    if first > total.max(1) {
        return Err(refusal(format!("The file has only {total} lines.")));
    }
    let (mut page, mut last) = (String::new(), first - 1);
    for line in text.split_inclusive('\n').skip(first - 1).take(limit.unwrap_or(MAX_LINES).clamp(1, MAX_LINES)) {
        if page.len() + line.len() > MAX_BYTES {
            if page.is_empty() {
                return Ok(format!(
                    "{}\n[Line {first} is cut at 50 KB. Use bash for the rest of it.]",
                    head(line, MAX_BYTES)
                ));
            }
            break;
        }
        page += line;
        last += 1;
    }
    if last < total {
        page += &format!("\n[Lines {first}-{last} of {total}. Go on with offset={}.]", last + 1);
    }
    Ok(page)
}
