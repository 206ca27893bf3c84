//! The spec or the kernel's source on disk: reading it, and saving it the way it came.

use std::io;
use std::path::{Path, PathBuf};

use crate::files;
use crate::limits::MAX_SPEC_BYTES;
use crate::spec::migration::open_stored;
use crate::spec::samples::{Sample, new_spec};
use crate::spec::{Input, Language, read_file};
use crate::templates::catalogue::Entry;
use crate::text::{FileFormat, decode};

#[derive(Debug, Clone)]
pub(crate) struct Document {
    /// Where it is, or for a draft where it would be saved.
    pub(crate) path: PathBuf,
    /// A sample, or the spec that stands for a PTX or CUDA file. It has no file until it is saved.
    pub(crate) is_draft: bool,
    /// The text as it was last read or saved.
    pub(crate) saved: String,
    /// `None` for a spec.
    pub(crate) language: Option<Language>,
    format: FileFormat,
}

impl Document {
    pub(crate) fn from_input(input: &Input) -> Self {
        let Some(language) = input.language else {
            let (saved, format) = open_stored(&input.bytes);
            return Self { path: input.path.clone(), is_draft: false, saved, language: None, format };
        };
        let name = toml::Value::from(input.path.file_name().unwrap_or_default().to_string_lossy().as_ref());
        let advice = match language {
            Language::Cuda => {
                "# Alt+E edits that file, and F10 runs\n# its program. `entry` here chooses a\n# kernel, and a [launch] runs that.\n"
            }
            Language::Ptx => {
                "# Alt+E edits that file; it is watched\n# too. `entry` here chooses a kernel,\n# and a [launch] runs it.\n"
            }
        };
        Self::draft(input.path.with_extension("toml"), format!("{} = {name}\n{advice}", language.key()))
    }

    pub(crate) fn from_sample(sample: Sample) -> Self {
        Self::draft(sample.file.into(), sample.text.to_owned())
    }

    pub(crate) fn from_template(template: &Entry) -> Self {
        Self::draft(format!("{}.toml", template.name).into(), new_spec(template))
    }

    /// The file that a spec names. Unless its name says otherwise, it is PTX.
    pub(crate) fn of_source(path: &Path) -> io::Result<Self> {
        let (saved, format) = decode(&read_file(path, MAX_SPEC_BYTES)?);
        if format.is_malformed {
            return Err(io::Error::other("it is not UTF-8, so saving would change it"));
        }
        Ok(Self {
            path: path.to_owned(),
            is_draft: false,
            saved,
            language: Some(Language::by_name(path).unwrap_or(Language::Ptx)),
            format,
        })
    }

    fn draft(path: PathBuf, saved: String) -> Self {
        Self { path, is_draft: true, saved, language: None, format: FileFormat::default() }
    }

    pub(crate) fn name(&self) -> String {
        self.path.file_name().unwrap_or(self.path.as_os_str()).to_string_lossy().into_owned()
    }

    /// The file as it is now.
    pub(crate) fn reread(&self) -> io::Result<Self> {
        if self.language.is_some() {
            return Self::of_source(&self.path);
        }
        let (saved, format) = open_stored(&read_file(&self.path, MAX_SPEC_BYTES)?);
        Ok(Self { path: self.path.clone(), is_draft: false, saved, language: None, format })
    }

    pub(crate) fn save(&mut self, text: &str) -> io::Result<()> {
        let bytes = self.format.encode(text);
        match self.is_draft {
            true => self.path = create_beside(&self.path, &bytes)?,
            false => files::write(&self.path, &bytes)?,
        }
        (self.is_draft, self.saved) = (false, text.to_owned());
        Ok(())
    }

    pub(crate) fn save_as(&mut self, path: &Path, text: &str, overwrites: bool) -> io::Result<()> {
        write(path, &self.format.encode(text), overwrites)?;
        (self.path, self.is_draft, self.saved) = (path.to_owned(), false, text.to_owned());
        Ok(())
    }
}

/// Unless it `overwrites`, a file that is there by now is an error.
pub(crate) fn write(path: &Path, bytes: &[u8], overwrites: bool) -> io::Result<()> {
    if overwrites { files::write(path, bytes) } else { files::create(path, bytes) }
}

/// Writes a new file at `wish` or, if that is taken, at `wish-2`, `wish-3` and so on.
pub(crate) fn create_beside(wish: &Path, bytes: &[u8]) -> io::Result<PathBuf> {
    let stem = wish.file_stem().unwrap_or_default().to_string_lossy();
    let numbered = (2..1000).map(|number| wish.with_file_name(format!("{stem}-{number}.toml")));
    for path in [wish.to_owned()].into_iter().chain(numbered) {
        match files::create(&path, bytes) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            outcome => return outcome.map(|()| path),
        }
    }
    Err(io::ErrorKind::AlreadyExists.into())
}
