staging:
    mail_password: ENC[AES256_GCM,data:fMzpUzymXxFDwFRFeze4HDntXunpKg==,iv:HAao1T1IxUdtQlABrdwHgx/9oJRlg5yw9CTwJTbsgFg=,tag:xwnUvsRZM+4bJDE1MB0Wpw==,type:str]
production:
    mail_password: ENC[AES256_GCM,data:29D0d53AUnTXtpncXfZ8/Kfo1sXW+u2aWA==,iv:O818/pde20WTjpRLxAIRu9Al55ynrHqsyHN0qXQkJhE=,tag:riZElEJx9mjjylBvVGzy+g==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSB0NEY1UGg2Q0RkdnRCT1Q4
            MnlnUGZXdEsxV3NCR2NmTmZjaG5acGhQWlNNCnV4WmRiY1lnVnQ5eEhLdmVNMUMw
            MzhQVkZsS0F0d1puYnVtc2FENzFpRHMKLS0tIDVFS2dCcXR3d1RYYkFBV0hEQXRh
            VzBHRmp3STJ0Y0R0WmJZdGMrS2ZqcUEK3woI+TGSRxoHfkKwS+43Lq9+klTtJKyB
            vLSfBxx6hy9teQElXyNlEk5HeNhNBVethKhRmPURmT+T7LaEGzHsKg==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1f3egfapgwkgyh4m2qmf89qyms93szxrtcx2uk30yll8f6ja0p3tsmmvt0v
    lastmodified: "2026-12-25T09:52:22Z"
    mac: ENC[AES256_GCM,data:H4X07MJg6Rx0bnhQgSBqXJ8VJi9zWNC2SOLstZKU5PhrWEfYoRid3kOv72gdiAvFtXRXMPmoQrzTJEWVWDOzEMUHGvFxg+Rzs5xOC+ERJv9go6RJh305VJq95CZgdKxz5J2532FxEZxTY7YXQYK7mOrK7mnGzu7nRUG9xCI+4ZY=,iv:6BnJksTl0GhXXXEPpiWquJyYF70YsQ5UyVa9quidQpE=,tag:xasrttK2okUu2/9WUfWdPg==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
