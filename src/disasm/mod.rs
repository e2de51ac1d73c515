//! Listings: each instruction with its control bits and, on request, its bytes and what is live.

mod columns;

use std::fmt::{self, Write};

use crate::cubin::{Code, Cubin, LineTable, Result};
use crate::ir::{Function, Liveness, Obstacle};
use crate::isa::fused::{self, Fused};
use crate::isa::{Offset, RegSet, Target, Word, describe};
use crate::math::Recogniser;
use crate::select::{Headers, SourceLine, demangle};
use crate::terminal::printable as plain;

const TEXT_WIDTH: usize = 56;

/// The columns that are optional.
#[derive(Clone, Copy)]
pub struct Columns {
    pub live: bool,
    pub hex: bool,
}

pub struct Lister<'a> {
    cubin: &'a Cubin<'a>,
    target: &'static Target,
    lines: LineTable<'a>,
    maths: Recogniser<'a>,
    columns: Columns,
}

impl<'a> Lister<'a> {
    pub fn new(cubin: &'a Cubin<'a>, columns: Columns) -> Result<Self> {
        let (target, lines) = (cubin.target()?, cubin.line_table()?);
        Ok(Self { cubin, target, lines, maths: Recogniser::new(cubin, target), columns })
    }

    pub fn listing(&self, code: &Code) -> String {
        fmt::from_fn(|out| self.write(out, code)).to_string()
    }

    fn write(&self, out: &mut fmt::Formatter, code: &Code) -> fmt::Result {
        let (arch, registers, size) = (self.cubin.arch(), code.registers, code.bytes.len());
        writeln!(
            out,
            "// {} for {arch}: {registers} registers, {size} bytes",
            plain(demangle(code.name))
        )?;
        let mut live = Vec::new();
        if self.columns.live {
            match self.live_registers(code) {
                Ok(sets) => live = sets,
                Err(Obstacle { offset, reason }) => {
                    writeln!(out, "// live registers are unknown: at {offset}, {reason}")?
                }
            }
        }
        let offsets = (0..code.words().len()).map(Offset::of);
        let sequences = self.maths.sequences(code, offsets.clone());
        let mut functions = code.functions.iter().peekable();
        let (mut last_place, mut headers) = (None, Headers::default());
        for (offset, word) in offsets.zip(code.words()) {
            while let Some(function) = functions.next_if(|function| function.start <= offset) {
                writeln!(out, "{}:", plain(function.name))?;
            }
            let places = || self.lines.locate(code.id, offset).map(|at| (at.file, at.line));
            let place = places().next().map(|own| {
                (places().find(|(file, _)| !headers.contains(file)).unwrap_or(own), own)
            });
            if let Some((users, own)) = place.filter(|_| place != last_place) {
                let show = |(file, line)| plain(SourceLine::new(file, line));
                let header =
                    if users == own { String::new() } else { format!(" via {}", show(own)) };
                writeln!(out, "  // {}{header}", show(users))?;
            }
            last_place = place;
            let row = self.row(offset, word, sequences.at(offset), live.get(offset.index()))?;
            writeln!(out, "{}", row.trim_end())?;
        }
        writeln!(out)
    }

    fn row(
        &self,
        offset: Offset,
        word: Word,
        sequence: Option<&str>,
        live: Option<&RegSet>,
    ) -> Result<String, fmt::Error> {
        let mut row = format!("  /*{:04x}*/  {}  ", offset.bytes(), word.control());
        write!(row, "{:TEXT_WIDTH$}", describe(word, self.target, offset) + " ;")?;
        if self.columns.hex {
            write!(row, " /* {} */", columns::halves(word))?;
        }
        if let Some(live) = live {
            write!(row, " // live {}", columns::registers(live))?;
        }
        match (fused::classify(word, self.target), sequence) {
            (Some(Fused::Site(_)), Some(sequence)) => write!(row, " // site, math: {sequence}")?,
            (Some(Fused::Site(_)), None) => write!(row, " // site")?,
            _ => {}
        }
        Ok(row)
    }

    /// Before each instruction.
    fn live_registers(&self, code: &Code) -> Result<Vec<RegSet>, Obstacle> {
        let function = Function::lift(code, self.target)?;
        let liveness = Liveness::of(&function);
        let mut sets = vec![RegSet::EMPTY; function.instrs.len()];
        for block in function.blocks() {
            let mut live = liveness.after(block);
            for index in function.range(block).rev() {
                Liveness::step_back(&mut live, function.instrs.at(index));
                sets[index] = live;
            }
        }
        Ok(sets)
    }
}
