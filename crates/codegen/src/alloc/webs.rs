//! Which phis share a spill slot, so that a variable in memory costs nothing on the edges that leave it alone.
//!
//! Each phi joins the phi that flows into it most often. In SSA form two values are live at once only if one is live where
//! the other is defined, so a phi leaves its web again if another member is live into its block.

use super::analysis::{Analysis, NONE};
use crate::machine::Function;

/// Fills `owners` with the value whose slot each value has, or leaves it empty if each has its own.
pub(super) fn find(function: &Function, analysis: &Analysis, owners: &mut Vec<u32>) {
    owners.clear();
    if !analysis.is_exact {
        return;
    }
    let merges = || (0..function.blocks.len()).filter(|&block| !function.params(block).is_empty());
    for block in merges() {
        for (phi, source) in function.params(block).iter().zip(main_sources(function, analysis, block)) {
            if source != NONE {
                owners.extend(owners.len() as u32..function.vreg_count);
                let roots = [phi.vreg() as u32, source].map(|value| root(owners, value));
                owners[roots[0] as usize] = roots[1];
            }
        }
    }
    if owners.is_empty() {
        return;
    }

    // For each web: the last block in which it had a member, and the first member to stay, which names the slot.
    let mut claims = vec![(NONE, NONE); owners.len()];
    let mut stayers = Vec::new();
    for block in merges() {
        for value in analysis.live_into(block).filter(|&value| analysis.values[value as usize].is_phi) {
            claims[root(owners, value) as usize].0 = block as u32;
        }
        for phi in function.params(block).iter().map(|phi| phi.vreg() as u32) {
            let (last_block, owner) = &mut claims[root(owners, phi) as usize];
            if std::mem::replace(last_block, block as u32) != block as u32 {
                *owner = if *owner == NONE { phi } else { *owner };
                stayers.push((phi, *owner));
            }
        }
    }
    owners.iter_mut().zip(0..).for_each(|(owner, value)| *owner = value);
    stayers.into_iter().for_each(|(phi, owner)| owners[phi as usize] = owner);
}

/// For each phi of `block`, another phi that it often takes the value of, or [`NONE`]. Found by a weighted majority vote.
fn main_sources(function: &Function, analysis: &Analysis, block: usize) -> impl Iterator<Item = u32> {
    let mut votes = smallvec::SmallVec::<[(u32, f32); 16]>::from_elem((NONE, 0.0), function.params(block).len());
    for from in function.predecessors(block).iter().map(|from| from.index()) {
        let weight = function.blocks[from].frequency;
        let arguments = function.arguments(from).iter().zip(function.params(block)).zip(&mut votes);
        for ((argument, phi), (leader, lead)) in arguments {
            if argument == phi || !analysis.values[argument.vreg()].is_phi {
                continue;
            }
            *lead += if *leader == argument.vreg() as u32 { weight } else { -weight };
            if *lead < 0.0 {
                (*leader, *lead) = (argument.vreg() as u32, -*lead);
            }
        }
    }
    votes.into_iter().map(|(leader, _)| leader)
}

fn root(parents: &mut [u32], mut value: u32) -> u32 {
    while parents[value as usize] != value {
        parents[value as usize] = parents[parents[value as usize] as usize];
        value = parents[value as usize];
    }
    value
}
