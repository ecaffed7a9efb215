//! Gathers the PTX of several inputs into one text.

use std::collections::HashSet;

use goblin::archive::Archive;
use goblin::elf::Elf;

use super::payload::within_limit;
use super::{FATBIN_MAGIC, Image, Payload, StoredPtx};
use crate::bytes::range;
use crate::{Error, ErrorKind, Result};

/// Where nvcc puts the GPU code of an object that it compiled with `-rdc`.
const RELOCATABLE_SECTION: &str = "__nv_relfatbin";

/// A lone module stays as it is.
pub(super) fn join(mut modules: Vec<StoredPtx>) -> Result<Option<StoredPtx>> {
    if modules.len() < 2 {
        return Ok(modules.pop());
    }
    let mut texts = Vec::new();
    for (number, module) in (1..).zip(&modules) {
        let text = module.payload.text()?;
        let name = module.source_name.clone().unwrap_or_else(|| format!("<ptx {number}>"));
        crate::text::check_encoding(&name, &text)?;
        texts.push((name, text));
    }
    let linked = ptx::link(texts.iter().map(|(name, text)| (name.as_str(), &**text)));
    within_limit(&linked)?;
    Ok(Some(StoredPtx { payload: Payload::owned(linked), source_name: None }))
}

#[derive(Clone, Copy, Debug)]
pub enum Input {
    /// PTX text, a fatbin or a cubin.
    Image,
    /// A host object file from `nvcc -rdc`.
    Object,
    /// An archive of those, each of which is linked only if it defines a name that is needed.
    Library,
}

/// Links modules into PTX text that loads like any other.
#[derive(Debug)]
pub struct Linker {
    capability: u32,
    modules: Vec<Unlinked>,
    library_members: Vec<Unlinked>,
}

#[derive(Clone, Debug)]
struct Unlinked {
    name: Option<String>,
    text: Vec<u8>,
}

/// The names that modules share with others.
#[derive(Default)]
struct Names {
    defined: HashSet<String>,
    needed: HashSet<String>,
}

impl Unlinked {
    fn names(&self) -> Result<Names> {
        let module = ptx::Module::index(self.name.as_deref().unwrap_or("<ptx>"), &*self.text);
        let mut names = Names::default();
        for (name, is_defined) in module.map_err(|fault| Error::from(*fault))?.external_names() {
            if is_defined { &mut names.defined } else { &mut names.needed }.insert(name.into());
        }
        Ok(names)
    }
}

impl Names {
    fn add(&mut self, other: Self) {
        self.defined.extend(other.defined);
        self.needed.extend(other.needed);
    }

    fn lack_any_of(&self, other: &Self) -> bool {
        self.needed.difference(&self.defined).any(|name| other.defined.contains(name))
    }
}

fn damaged(error: goblin::error::Error) -> Error {
    Error::damaged(format_args!("a host object or archive: {error}"))
}

impl Linker {
    /// `capability` is the compute capability to choose PTX for: 80 for 8.0.
    pub fn new(capability: u32) -> Self {
        Self { capability, modules: Vec::new(), library_members: Vec::new() }
    }

    /// `name` is what diagnostics call the input, unless it names its source.
    pub fn add(&mut self, kind: Input, name: Option<&str>, bytes: &[u8]) -> Result<()> {
        match kind {
            Input::Image => self.modules.push(self.read(name, &Image::from_bytes(bytes)?)?),
            Input::Object => self.modules.extend(self.read_object(name, bytes)?),
            Input::Library => {
                let archive = Archive::parse(bytes).map_err(damaged)?;
                for (name, member, _) in archive.summarize() {
                    let object = range(bytes, member.offset as usize, member.size())
                        .ok_or_else(|| Error::damaged("the archive is cut short"))?;
                    match self.read_object(Some(name), object) {
                        // It matters only to a kernel that needs it, which is then refused.
                        Err(error) if error.kind == ErrorKind::NoPtx => {}
                        modules => self.library_members.extend(modules?),
                    }
                }
            }
        }
        Ok(())
    }

    fn read(&self, name: Option<&str>, image: &Image) -> Result<Unlinked> {
        let stored = image.select(self.capability)?;
        let text = stored.payload.text()?.into_owned();
        Ok(Unlinked { name: stored.source_name.or(name.map(str::to_owned)), text })
    }

    fn read_object(&self, name: Option<&str>, object: &[u8]) -> Result<Vec<Unlinked>> {
        let (elf, mut modules) = (Elf::parse(object).map_err(damaged)?, Vec::new());
        for section in &elf.section_headers {
            if elf.shdr_strtab.get_at(section.sh_name) != Some(RELOCATABLE_SECTION) {
                continue;
            }
            let mut rest = range(object, section.sh_offset as usize, section.sh_size as usize)
                .ok_or_else(|| Error::damaged("the object is cut short"))?;
            // There are several after `ld -r`.
            while let Some(start) = memchr::memmem::find(rest, &FATBIN_MAGIC) {
                let image = Image::from_bytes(&rest[start..])?;
                modules.push(self.read(name, &image)?);
                rest = &rest[start + image.size()..];
            }
        }
        Ok(modules)
    }

    fn needed_members(&self) -> Result<Vec<&Unlinked>> {
        let members = self.library_members.iter().map(|member| Ok((member, member.names()?)));
        let (mut members, mut needed) = (members.collect::<Result<Vec<_>>>()?, Vec::new());
        let mut linked = Names::default();
        for module in self.modules.iter().filter(|_| !members.is_empty()) {
            linked.add(module.names()?);
        }
        while let Some(index) = members.iter().position(|(_, names)| linked.lack_any_of(names)) {
            let (member, names) = members.remove(index);
            linked.add(names);
            needed.push(member);
        }
        Ok(needed)
    }

    /// The text of the whole program. Loading it finds any clash between the modules.
    pub fn complete(&self) -> Result<Vec<u8>> {
        let modules = self.modules.iter().chain(self.needed_members()?).map(|module| StoredPtx {
            payload: Payload::plain(&module.text),
            source_name: module.name.clone(),
        });
        let nothing = || Error::new(ErrorKind::NoPtx, "none of the linker's inputs has PTX");
        Ok(join(modules.collect())?.ok_or_else(nothing)?.payload.text()?.into_owned())
    }
}
