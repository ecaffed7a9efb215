//! Trained models, through Hugging Face's `transformers`.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use zluda_devkit::registry::debian::{Archive, Suite};
use zluda_devkit::registry::hugging_face::{self, Model};
use zluda_devkit::sandbox::Sandbox;
use zluda_devkit::{cache, pytorch};

/// `transformers`, and what it imports that PyTorch does not bring.
const WHEELS: &[&str] = &[
    "transformers==5.27.1",
    "huggingface-hub==2.9.0",
    "packaging==26.4",
    "pyyaml==6.0.5-cp313",
    "regex==2026.12.32-cp313",
    "safetensors==0.8.0-cp310",
    "tokenizers==0.23.3-cp310",
    "tqdm==4.70.2",
    "typer==0.34.0",
    "annotated-doc==0.0.7",
    "click==8.5.1",
    "httpx2==2.18.4",
    "httpcore2==2.18.4",
    "pydantic==2.14.4",
    "pydantic-core==2.50.5-cp313",
    "rich==15.0.0",
    "shellingham==1.5.4",
    "annotated-types==0.9.0",
    "anyio==4.17.0",
    "idna==3.22",
    "markdown-it-py==4.4.0",
    "pygments==2.21.1",
    "truststore==0.10.5",
    "typing-inspection==0.4.5",
    "h11==0.16.0",
    "mdurl==0.1.2",
];

const DISTILGPT2: Model = Model {
    name: "distilbert/distilgpt2",
    commit: "2290a62682d06624634c1f46a6ad5be0f47f38aa",
    files: &[
        ("config.json", "4ec5947c1d59fee6212cdf3b0ec1a53eac02092554c5ff0a733488cbd2c64f3a"),
        (
            "generation_config.json",
            "b90eadacf585a743a30ea51e8b5c88b8d282a2a34dc0c7e556d0987cdbd68805",
        ),
        ("tokenizer.json", "8414cab924d8b9b33013f0d221c5862f365ee9be39c5c2bfae8a5a9e970478a6"),
        (
            "tokenizer_config.json",
            "5e04eb606e3a1583530a42e36c2a6b6615c86f34fe77e44d9ddeb43ff940931f",
        ),
        ("model.safetensors", "e1ff18884359fe8beb795a5f414feb85a6ce3d929ad019c0d958c039d2b94a1b"),
    ],
};

const WHISPER_TINY: Model = Model {
    name: "openai/whisper-tiny",
    commit: "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    files: &[
        ("config.json", "ffdccec4f3211f4c63310f2b7098f309fe70f3952cedc5e4d11e43f5b2379b98"),
        (
            "generation_config.json",
            "a5d5325911f16e74001a72fa13d6e208eee51548f994646de1f4b4cc8b35b512",
        ),
        (
            "preprocessor_config.json",
            "9b5cd03a36fbb8a627c64d98a5b5b126ead95a77720723944487311f0110b666",
        ),
        ("tokenizer.json", "27fc476bfe7f17299480be2273fc0608e4d5a99aba2ab5dec5374b4482d1a566"),
        (
            "tokenizer_config.json",
            "2a4c4281cf9f51ac6ccc406fdc711a087afe6530f671fa7b80953edc498275ce",
        ),
        ("model.safetensors", "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395"),
    ],
};

/// A voice that says "front center".
const RECORDING: &str = "./usr/share/sounds/alsa/Front_Center.wav";

pub fn distilgpt2(sandbox: &Sandbox) -> Result<Command> {
    script(sandbox, &DISTILGPT2)
}

pub fn whisper_tiny(sandbox: &Sandbox) -> Result<Command> {
    let sounds = cache::folder("alsa-sounds", |root| {
        Archive::open(Suite::Host)?.unpack_matching("alsa-utils", &[RECORDING], root)
    })?;
    let mut command = script(sandbox, &WHISPER_TINY)?;
    command.arg(sounds.join(RECORDING));
    Ok(command)
}

fn script(sandbox: &Sandbox, model: &Model) -> Result<Command> {
    let mut command = pytorch::script(sandbox, "text.py", WHEELS)?;
    command.arg(folder(model)?);
    Ok(command)
}

fn folder(model: &Model) -> Result<PathBuf> {
    cache::folder(&format!("model-{}", cache::key(model)), |root| hugging_face::fetch(model, root))
}
