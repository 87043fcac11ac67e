defaults:
  - saved_model
  - _self_

# Only this machine can connect. 0.0.0.0 lets in anyone, with no authentication.
host: 127.0.0.1
port: 8000
# A longer recording is refused with 413. At most 1800.
max_seconds: 120

hydra:
  help:
    header: |-
      Answer POST /predict and GET /health over HTTP.

        suc serve model_dir=runs/a/model port=8000
        curl -F audio=@call.wav localhost:8000/predict
