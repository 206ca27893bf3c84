//! What is known of the blocks that a kernel runs in.

use std::sync::Arc;

use super::Program;
use super::source_text::SourceText;
use super::triton::Metadata;
use crate::ir::DirectiveKind;
use crate::launch::Numbers;

/// What tells of a kernel's launch, apart from its spec's `[launch]` and its PTX.
#[derive(Debug, Clone, Default)]
pub(super) struct Known {
    /// From the command line.
    pub(super) block: Option<[u32; 3]>,
    pub(super) triton: Option<Metadata>,
    /// The name and the text of the CUDA file.
    pub(super) cuda: Option<(String, Arc<str>)>,
    /// The spec's macros and sizes.
    pub(super) numbers: Numbers,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Shape {
    pub(crate) block: Option<[u32; 3]>,
    pub(crate) dynamic_shared: Option<u32>,
    pub(crate) cluster: Option<[u32; 3]>,
    /// A sentence, if the block is only read off the source.
    pub(crate) assumption: Option<String>,
}

impl Program {
    pub(crate) fn shape(&self) -> Shape {
        let Some(kernel) = self.function() else { return Shape::default() };
        let (cluster, triton) = (kernel.extents(DirectiveKind::RequiredCluster), self.known.triton.as_ref());
        let given = self.given_launch().map(|launch| (launch.block, launch.dynamic_shared, launch.cluster.or(cluster)));
        if let Some((block, bytes, cluster)) =
            given.or(self.guide.as_ref().map(|it| (it.block, it.dynamic_shared, cluster)))
        {
            return Shape { block: Some(block), dynamic_shared: Some(bytes), cluster, assumption: None };
        }
        let block = self.known.block.or(kernel.extents(DirectiveKind::RequiredThreads)).or(triton.map(Metadata::block));
        let written = self.source_text().and_then(|text| text.launch_of(&kernel.name, &self.known.numbers));
        let written = written.filter(|launch| block.is_none_or(|block| block == launch.block));
        let assumption = written.as_ref().zip(self.known.cuda.as_ref()).map(|(launch, (file, _))| {
            format!("the launch is taken to have blocks of {}, as at {file}:{}", extents(launch.block), launch.line)
        });
        Shape {
            dynamic_shared: triton.map(|it| it.shared).or(written.as_ref().and_then(|launch| launch.dynamic_shared)),
            cluster: cluster.or(triton.and_then(Metadata::cluster)),
            assumption: assumption.filter(|_| block.is_none()),
            block: block.or(written.map(|launch| launch.block)),
        }
    }

    /// Static and, as far as that is known, dynamic.
    pub(crate) fn shared_bytes(&self) -> u64 {
        let fixed = self.function().map_or(0, |function| self.module.static_shared_bytes(function));
        fixed.saturating_add(self.shape().dynamic_shared.unwrap_or(0).into())
    }

    pub(super) fn source_text(&self) -> Option<SourceText> {
        self.known.cuda.as_ref().map(|(_, text)| SourceText::new(text))
    }
}

/// Such as `16 x 16`.
pub(crate) fn extents(extents: [u32; 3]) -> String {
    let used = extents.iter().rposition(|&extent| extent != 1).unwrap_or(0);
    extents[..=used].iter().map(u32::to_string).collect::<Vec<_>>().join(" x ")
}
