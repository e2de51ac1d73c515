//! The decoded instructions of a code section.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::{Decoded, Decoder, Offset, Target, Template, UnitSet, Word, WordBytes};

type ByWord<'t> = Vec<&'t Template>;

self_cell::self_cell!(
    struct WordTemplates {
        owner: Arc<Decoder>,
        #[covariant]
        dependent: ByWord,
    }
);

/// The templates of some code, up to the first word that the table lacks.
pub struct Decoding {
    templates: WordTemplates,
    landmarks: Vec<u32>,
    units: UnitSet,
}

impl Decoding {
    pub fn of(code: &[u8], target: &Target) -> Self {
        let (words, mut units) = (code.as_chunks().0, UnitSet::EMPTY);
        let templates =
            WordTemplates::new(Decoder::of(target), |decoder| decoder.templates_of(words));
        let mut landmarks = Vec::with_capacity(words.len() / 6);
        for (index, template) in templates.borrow_dependent().iter().enumerate() {
            units.insert(template.unit);
            if template.is_landmark {
                landmarks.push(index as u32);
            }
        }
        Self { templates, landmarks, units }
    }

    /// Of the `code` that it was made of. Fails with the first word that the table lacks.
    pub fn program<'a>(&'a self, code: &'a [u8]) -> Result<Program<'a>, Offset> {
        let known = self.known_part(code);
        match known.len() == code.len() / Word::BYTES {
            true => Ok(known),
            false => Err(Offset::of(known.len())),
        }
    }

    /// As [`Self::program`], but it ends before that word.
    pub fn known_part<'a>(&'a self, code: &'a [u8]) -> Program<'a> {
        let (templates, landmarks) = (self.templates.borrow_dependent(), &self.landmarks);
        let words = code.as_chunks().0[..templates.len()].into();
        Program { words, templates, landmarks, units: self.units }
    }
}

impl fmt::Debug for Decoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decoding").field("units", &self.units).finish_non_exhaustive()
    }
}

pub struct Program<'a> {
    words: Cow<'a, [WordBytes]>,
    templates: &'a [&'a Template],
    landmarks: &'a [u32],
    /// Those that its instructions run on.
    pub units: UnitSet,
}

impl Program<'_> {
    #[inline]
    pub fn len(&self) -> usize {
        self.words.len()
    }

    #[inline]
    pub fn words(&self) -> &[WordBytes] {
        &self.words
    }

    #[inline]
    pub fn at(&self, index: usize) -> Decoded<'_> {
        Decoded { bytes: &self.words[index], template: self.templates[index] }
    }

    pub fn get(&self, index: usize) -> Option<Decoded<'_>> {
        (index < self.len()).then(|| self.at(index))
    }

    #[inline]
    pub fn slice(
        &self,
        range: Range<usize>,
    ) -> impl ExactSizeIterator<Item = Decoded<'_>> + DoubleEndedIterator + Clone {
        let pairs = self.words[range.clone()].iter().zip(&self.templates[range]);
        pairs.map(|(bytes, template)| Decoded { bytes, template })
    }

    /// As [`Self::slice`], with each one's index.
    #[inline]
    pub fn indexed(
        &self,
        range: Range<usize>,
    ) -> impl ExactSizeIterator<Item = (usize, Decoded<'_>)> + DoubleEndedIterator + Clone {
        range.clone().zip(self.slice(range))
    }

    /// As [`Self::indexed`] in reverse, which takes half the time this way.
    #[inline]
    pub fn backwards(&self, range: Range<usize>) -> impl Iterator<Item = (usize, Decoded<'_>)> {
        let (words, templates) = (&self.words[..range.end], &self.templates[..range.end]);
        range.rev().map(move |at| (at, Decoded { bytes: &words[at], template: templates[at] }))
    }

    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Decoded<'_>> + DoubleEndedIterator + Clone {
        self.slice(0..self.len())
    }

    /// The instructions whose template is a landmark, each with its index.
    #[inline]
    pub fn landmarks(&self) -> impl ExactSizeIterator<Item = (usize, Decoded<'_>)> + Clone {
        self.landmarks.iter().map(|&index| (index as usize, self.at(index as usize)))
    }

    /// Changes an instruction's displacement, immediate or reuse flag, on which its template is silent.
    #[inline]
    pub fn renumber(&mut self, index: usize, word: Word) {
        if self.words[index] != word.to_bytes() {
            self.words.to_mut()[index] = word.to_bytes();
        }
    }
}
