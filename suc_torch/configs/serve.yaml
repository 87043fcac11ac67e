defaults:
  - saved_model
  - _self_

# Only this machine can connect. 0.0.0.0 lets in anyone, with no authentication.
host: 127.0.0.1
port: 8000
# A longer recording is refused with 413, and a longer turn of a call is cut. At most 1800.
max_seconds: 120
# Sites whose pages may use the service, e.g. origins=[https://calls.example.org]
origins: []
# A .jsonl manifest to add each request and its answer to. By default, nothing said is stored.
log: null

hydra:
  help:
    header: |-
      Answer POST /predict and WS /stream, with a page at / to try them on.

        suc serve model_dir=runs/a/model port=8000
        curl -F audio=@call.wav localhost:8000/predict
