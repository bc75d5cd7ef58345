//! Cuts one PTX file into a module for each kernel, so that the driver compiles only what is used.

use std::collections::{BTreeMap, BTreeSet};

use super::Result;
use super::pack::{SM_75, Target};

const BOUNDS_COMMENT: &str = "// launch bounds ";
/// The modules with this instruction are for sm_80 and later. The cost model keeps them from older cards.
const SM_80_INSTRUCTION: &str = "mma.sync.aligned.m16n8k16";

/// A kernel, a function, a prototype or a variable, without comments and indentation.
#[derive(Default)]
struct Item {
    text: String,
    /// Threads in a block, and blocks on a multiprocessor.
    bounds: Option<(u32, u32)>,
}

/// Each kernel's name and module, in name order.
pub fn modules(ptx: &str, target: Target) -> Result<BTreeMap<String, String>> {
    let (header, items) = parse(ptx);
    let (kernels, others): (Vec<_>, Vec<_>) = items.iter().partition(|item| item.is_kernel());
    let module = |kernel: &Item| {
        let mut text = match kernel.text.contains(SM_80_INSTRUCTION) {
            true => header.replace(".target sm_75", ".target sm_80"),
            false => header.clone(),
        };
        for item in needed_by(kernel, &others) {
            if item.text.starts_with(".extern .func") {
                return Err(format!("{} calls {}, which no GPU has", kernel.name(), item.name()).into());
            }
            text += &item.text;
        }
        let bounds = kernel.bounds.ok_or_else(|| format!("{} has no launch bounds", kernel.name()))?;
        text += &kernel.text.replacen("\n{\n", &format!("\n{}{{\n", directives(bounds, target)), 1);
        Ok((kernel.name().to_owned(), text))
    };
    kernels.into_iter().map(module).collect()
}

fn directives((threads, blocks): (u32, u32), target: Target) -> String {
    // These limits are the least of any card that runs the target: Turing's, and sm_120's.
    let (most_blocks, most_threads) = if target == SM_75 { (16, 1024) } else { (24, 1536) };
    let blocks = blocks.min(most_blocks).min(most_threads / threads).max(1);
    // rustc has already unrolled the loops that gain by it. The assembler's further unrolling only costs registers.
    format!(".maxntid {threads}, 1, 1\n.minnctapersm {blocks}\n.pragma \"nounroll\";\n")
}

/// The items that `kernel` reaches, in their original order, which declares each before its use.
fn needed_by<'a>(kernel: &Item, others: &[&'a Item]) -> Vec<&'a Item> {
    let mut reached = BTreeSet::new();
    let mut pending = vec![kernel];
    while let Some(user) = pending.pop() {
        for (index, item) in others.iter().enumerate() {
            if user.text.contains(item.name()) && reached.insert(index) {
                pending.push(item);
            }
        }
    }
    reached.into_iter().map(|index| others[index]).collect()
}

fn parse(ptx: &str) -> (String, Vec<Item>) {
    let mut header = String::new();
    let mut items = Vec::new();
    let mut item = Item::default();
    let mut depth = 0;
    for line in ptx.lines() {
        if let Some(numbers) = line.trim_start().strip_prefix(BOUNDS_COMMENT) {
            let mut numbers = numbers.split_whitespace().map_while(|number| number.parse().ok());
            item.bounds = numbers.next().zip(numbers.next());
        }
        let code = line.split_once("//").map_or(line, |(code, _)| code);
        let code = code.split_ascii_whitespace().collect::<Vec<_>>().join(" ") + "\n";
        if [".version", ".target", ".address_size"].iter().any(|directive| code.starts_with(directive)) {
            header += &code;
        } else if code != "\n" {
            item.text += &code;
            depth = depth + code.matches('{').count() - code.matches('}').count();
            if depth == 0 && code.trim_end().ends_with([';', '}']) {
                items.push(std::mem::take(&mut item));
            }
        }
    }
    (header, items)
}

impl Item {
    fn is_kernel(&self) -> bool {
        self.text.starts_with(".visible .entry ")
    }

    /// The first word that is not a directive, a number or a function's return value.
    fn name(&self) -> &str {
        let mut words = self.text.split([' ', '\n', '(', ')', '[', ']', ';']);
        let is_name = |word: &&str| {
            word.starts_with(|first: char| first.is_alphabetic() || "_$".contains(first))
                && !word.starts_with("func_retval")
        };
        words.find(is_name).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::super::pack::SM_90;
    use super::*;

    const PTX: &str = "// Generated\n.version 8.1\n.target sm_90\n.address_size 64\n\n\
        .extern .shared .align 16 .b8 dynamic_shared[];\n\
        .global .align 8 .b8 TABLE[2] = {1, 2};\n\
        .func  (.param .align 8 .b8 func_retval0[16]) helper(\n\t.param .b32 x\n)\n{\n\tmov.u64 %rd1, TABLE;\n}\n\
        .visible .entry first(\n)\n{\n\t// launch bounds 256 12\n\t{ // callseq\n\tcall.uni helper;\n\t}\n}\n\
        .visible .entry second(\n)\n{\n\t// launch bounds 128 1\n\tmov.u32 \t%r1, dynamic_shared;\n}\n";

    #[test]
    fn a_module_has_just_what_its_kernel_reaches() {
        let modules = modules(PTX, SM_90).unwrap();
        assert_eq!(
            modules["second"],
            ".version 8.1\n.target sm_90\n.address_size 64\n.extern .shared .align 16 .b8 dynamic_shared[];\n\
             .visible .entry second(\n)\n.maxntid 128, 1, 1\n.minnctapersm 1\n.pragma \"nounroll\";\n\
             {\nmov.u32 %r1, dynamic_shared;\n}\n"
        );
        let first = &modules["first"];
        assert!(first.contains("TABLE[2]") && first.contains("helper(") && !first.contains("dynamic_shared"));
    }

    #[test]
    fn bounds_fit_the_smaller_multiprocessor() {
        let modules = modules(PTX, SM_75).unwrap();
        assert!(modules["first"].contains(".minnctapersm 4\n"));
        assert!(modules["second"].contains(".minnctapersm 1\n"));
    }

    #[test]
    fn a_call_to_a_missing_function_is_refused() {
        let ptx = format!("{PTX}.extern .func helper\n(\n)\n;\n");
        assert_eq!(modules(&ptx, SM_90).unwrap_err().to_string(), "first calls helper, which no GPU has");
    }
}
