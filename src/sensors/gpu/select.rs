//! Which GPUs a test uses.

use std::collections::HashSet;
use std::env;
use std::str::FromStr;

use super::properties::Description;
use crate::support::{Error, Result};

/// The GPUs to sample. Parses from `visible`, `all`, `none` or a list such as `0,GPU-51a0`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gpus {
    /// Those that `CUDA_VISIBLE_DEVICES` shows to CUDA; all, if it is unset.
    #[default]
    Visible,
    /// Every GPU that the driver knows.
    All,
    /// No GPU. For a session, the driver is then not even loaded.
    None,
    /// NVML indices as `nvidia-smi` prints them, UUIDs, or unique beginnings of UUIDs.
    List(Vec<String>),
}

impl FromStr for Gpus {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_id = |id: &String| {
            id.parse::<u32>().is_ok() || id.starts_with("GPU-") || id.starts_with("MIG-")
        };
        let list: Vec<String> = text.split(',').map(|id| id.trim().to_owned()).collect();
        match text.trim() {
            "visible" => Ok(Self::Visible),
            "all" => Ok(Self::All),
            "none" => Ok(Self::None),
            _ if list.iter().all(is_id) => Ok(Self::List(list)),
            _ => Err(Error::Usage(format!(
                "{text:?} names no GPUs; give all, none, visible, or indices or UUIDs such as 0,1"
            ))),
        }
    }
}

/// A card, and under MIG one of its instances, if that is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Pick {
    pub(super) card: usize,
    pub(super) instance: Option<usize>,
}

impl Pick {
    /// A process that is given a partitioned card gets its first instance.
    pub(super) fn of_card(card: usize, cards: &[Description]) -> Self {
        Self { card, instance: (!cards[card].instances.is_empty()).then_some(0) }
    }
}

impl Gpus {
    /// The choice among `cards`, in the order given, and a warning if CUDA may choose differently.
    /// CUDA counts only the cards in `usable`.
    pub(super) fn resolve(
        &self,
        cards: &[Description],
        usable: &[usize],
    ) -> Result<(Vec<Pick>, Option<String>)> {
        let by_bus = env::var("CUDA_DEVICE_ORDER").is_ok_and(|order| order == "PCI_BUS_ID");
        let visible = env::var_os("CUDA_VISIBLE_DEVICES")
            .map(|list| as_cuda_sees(&list.to_string_lossy(), by_bus, cards, usable));
        // Under MIG, a card stands for the instance that CUDA takes on it.
        let seen = visible.as_ref().map(|(picks, _)| picks.clone()).unwrap_or_default();
        let whole = |card| {
            let named = seen.iter().find(|pick| pick.card == card);
            named.copied().unwrap_or_else(|| Pick::of_card(card, cards))
        };
        let picks = match (self, visible) {
            _ if cards.is_empty() => Vec::new(),
            (Self::None, _) => Vec::new(),
            (Self::Visible, None) if !usable.is_empty() => {
                usable.iter().copied().map(whole).collect()
            }
            // If every card is refused, sampling them reports that.
            (Self::All, _) | (Self::Visible, None) => (0..cards.len()).map(whole).collect(),
            (Self::Visible, Some(as_seen)) => return Ok(as_seen),
            (Self::List(ids), _) => {
                let mut silent = unidentified(cards);
                let find = |id: &String| {
                    let index = id.parse().ok().filter(|index| *index < cards.len());
                    let named = index.map(whole).or_else(|| by_uuid(id, cards, &mut silent));
                    let narrowed =
                        |pick: Pick| if id.starts_with("MIG-") { pick } else { whole(pick.card) };
                    named.map(narrowed).ok_or_else(|| {
                        let last = cards.len() - 1;
                        Error::Usage(format!(
                            "no single GPU is {id:?}; the indices here are 0 to {last}, \
                             and `perfscribe doctor` lists the UUIDs"
                        ))
                    })
                };
                ids.iter().map(find).collect::<Result<_>>()?
            }
        };
        Ok((picks, None))
    }
}

/// Follows CUDA: an entry that names nothing ends the list, and a repeated one hides every GPU.
fn as_cuda_sees(
    list: &str,
    by_bus: bool,
    cards: &[Description],
    usable: &[usize],
) -> (Vec<Pick>, Option<String>) {
    let mut ordinals = usable.to_vec();
    if ordinals.iter().all(|card| cards[*card].properties.pci_bus_id.is_some()) {
        ordinals.sort_by_key(|card| &cards[*card].properties.pci_bus_id);
    }
    let names: HashSet<_> =
        cards.iter().filter_map(|card| card.properties.device_product_name.as_ref()).collect();
    let mut picks = Vec::new();
    let mut warning = None;
    let mut silent = unidentified(cards);
    for entry in list.split(',').map(str::trim) {
        let digits = entry.split(|letter: char| !letter.is_ascii_digit()).next().unwrap_or("");
        let pick = match digits.parse::<usize>() {
            Ok(ordinal) => ordinals.get(ordinal).map(|card| Pick::of_card(*card, cards)),
            Err(_) => by_uuid(entry, cards, &mut silent),
        };
        match pick {
            None if entry.is_empty() || entry == "-1" => break,
            None => {
                warning = Some(format!("names no GPU with {entry:?}, which ends the list"));
                break;
            }
            Some(pick) if picks.contains(&pick) => {
                picks.clear();
                warning = Some("names a GPU twice, which hides them all".to_owned());
                break;
            }
            Some(pick) => picks.push(pick),
        }
        if !digits.is_empty() && !by_bus && names.len() > 1 {
            warning = Some(
                "numbers unlike cards, which CUDA sorts by speed and perfscribe by bus; \
                 use UUIDs, or set CUDA_DEVICE_ORDER=PCI_BUS_ID"
                    .to_owned(),
            );
        }
    }
    (picks, warning.map(|warning| format!("CUDA_VISIBLE_DEVICES={list} {warning}")))
}

/// The cards that were lost or hung before they gave their UUIDs.
fn unidentified(cards: &[Description]) -> impl Iterator<Item = usize> {
    (0..cards.len()).filter(|card| cards[*card].properties.uuid.is_none())
}

/// An unknown UUID is assigned to a card that gave none, so that this card's fault is reported.
fn by_uuid(
    id: &str,
    cards: &[Description],
    silent: &mut impl Iterator<Item = usize>,
) -> Option<Pick> {
    // The older form is MIG-GPU-<uuid>/<gpu instance>/<compute instance>.
    if let Some(path) = id.strip_prefix("MIG-").filter(|path| path.starts_with("GPU-")) {
        let mut parts = path.split('/');
        let card = by_uuid(parts.next()?, cards, silent)?.card;
        let mut number = || parts.next()?.parse().ok();
        let ids = number().zip(number());
        let instances = &cards[card].instances;
        let instance = instances.iter().position(|instance| ids.is_some() && instance.ids == ids);
        return Some(Pick { card, instance });
    }
    let begins =
        |uuid: &String| id.len() > 4 && uuid.to_lowercase().starts_with(&id.to_lowercase());
    let mut found = cards.iter().enumerate().flat_map(|(card, description)| {
        let uuids = description.properties.uuid.iter().filter(|uuid| begins(uuid));
        let whole = uuids.map(move |_| Pick::of_card(card, cards));
        let instances = description.instances.iter().enumerate();
        let instances = instances.filter(|(_, instance)| begins(&instance.uuid));
        whole.chain(instances.map(move |(index, _)| Pick { card, instance: Some(index) }))
    });
    match found.next() {
        None if id.starts_with("GPU-") || id.starts_with("MIG-") => {
            silent.next().map(|card| Pick { card, instance: None })
        }
        first => first.filter(|_| found.next().is_none()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::GpuProperties;

    #[test]
    fn ordinals_follow_the_bus_and_unlike_cards_give_a_warning() {
        let card = |bus: &str, name: &str| Description {
            properties: GpuProperties {
                pci_bus_id: Some(bus.to_owned()),
                device_product_name: Some(name.to_owned()),
                ..GpuProperties::default()
            },
            ..Description::default()
        };
        let cards = [card("00000000:B1:00.0", "T4"), card("00000000:1A:00.0", "H100")];
        let (picks, warning) = as_cuda_sees("0", false, &cards, &[0, 1]);
        assert_eq!(picks, [Pick { card: 1, instance: None }]);
        assert!(warning.unwrap().contains("CUDA_DEVICE_ORDER"));
        assert_eq!(as_cuda_sees("0", true, &cards, &[0, 1]).1, None);
    }
}
