//! The decoded instructions of a code section.

use std::borrow::Cow;
use std::ops::Range;
use std::rc::Rc;

use super::{Decoded, Decoder, Offset, Target, Template, UnitSet, Word, WordBytes};

pub struct Program<'a> {
    words: Cow<'a, [WordBytes]>,
    templates: Vec<Rc<Template>>,
    landmarks: Vec<u32>,
    /// Those that its instructions run on.
    pub units: UnitSet,
}

impl<'a> Program<'a> {
    /// Fails with the first word that the table lacks.
    pub fn decode(code: &'a [u8], target: &'static Target) -> Result<Self, Offset> {
        let known = Self::decode_known(code, target);
        if known.len() == code.len() / Word::BYTES {
            Ok(known)
        } else {
            Err(Offset::of(known.len()))
        }
    }

    /// Ends before the first word that the table lacks.
    pub fn decode_known(code: &'a [u8], target: &'static Target) -> Self {
        Decoder::with(target, |decoder| Self::decode_with(code.as_chunks().0, decoder))
    }

    #[inline(never)]
    fn decode_with(words: &'a [WordBytes], decoder: &mut Decoder) -> Self {
        let (mut templates, mut units) = (Vec::with_capacity(words.len()), UnitSet::EMPTY);
        for bytes in words {
            let Some(template) = decoder.find(bytes) else { break };
            templates.push(Rc::clone(template));
        }
        // Without a branch, which would be as hard to foresee as the code's own.
        let (mut landmarks, mut count) = (vec![0; templates.len() + 1], 0);
        for (index, template) in (0..).zip(&templates) {
            landmarks[count] = index;
            count += usize::from(template.is_landmark);
            units.insert(template.unit);
        }
        landmarks.truncate(count);
        Self { words: words[..templates.len()].into(), templates, landmarks, units }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.templates.len()
    }

    #[inline]
    pub fn words(&self) -> &[WordBytes] {
        &self.words
    }

    #[inline]
    pub fn at(&self, index: usize) -> Decoded<'_> {
        Decoded { bytes: &self.words[index], template: &self.templates[index] }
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

    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Decoded<'_>> + DoubleEndedIterator + Clone {
        self.slice(0..self.len())
    }

    /// The instructions whose template is a landmark, each with its index.
    #[inline]
    pub fn landmarks(&self) -> impl Iterator<Item = (usize, Decoded<'_>)> + Clone {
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
