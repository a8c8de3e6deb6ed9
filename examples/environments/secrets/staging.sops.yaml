mail_password: ENC[AES256_GCM,data:amPvylllVjRN3UD5GrOwVBUTBAoVXg==,iv:x1cRMD8XtTlOCMBsfxPsX1OGVdPcjw3/JnDnQhSvc9E=,tag:wT35anl1SWXUla/uWYwTVw==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSA1dmljWXUzM1Zzc3JIU3Qy
            VkpkRmhiSjdESVNTMnhwZlZ0TWRtdXlnRlVZCmJveVppNUQxTm16WEdRaVQwditK
            K0NkbEJKRnNqakFNTkxXMWpUVXRSWFUKLS0tIGprRm02VlVMYlhvT21lcjh1VEZk
            cVpjUldpQjZYVy9YWkF1blhsVnRoSTgKmw7fGoN+FBZ7u7zdgSjD/KuMegMpwBTT
            Z2o3wejiHt2HDnp2U/BpzNOkdtmvBymP+Ux51CNswaRi/klwrTa9XQ==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1nemjkk393m8vtg97a2pd0wd3uj3d4wl2d6p3ak9v6qah7u0gauzs92ja8l
    lastmodified: "2026-12-25T10:36:32Z"
    mac: ENC[AES256_GCM,data:u+NanbEdzHMULbhmfH+yp6RjtCShlBkXGUmZjZ6Gtafb3pgeDsZjBVjxypUzuFonUACAmtPeeJ3ke50/MmCRqVITeo7rsDlGK/6vEwUMnRJYT2zag2H+EELXreOq6ot8wjqVd8hcilDxHZtqolUjg15qgYx/MDmpcDlCz5/uNrY=,iv:ne5MY/45tGN9JHJs/Po9KuVYuD1DbQ8CauLfkyFXIbs=,tag:ysOdVLCmiQKMZx2QvyBHIw==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
