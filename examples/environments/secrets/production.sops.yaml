mail_password: ENC[AES256_GCM,data:wcWAYiRy7yFPMQ4wwtlG3IMIyPnUXH0R3g==,iv:ywBpQTzWAA9uBu84J7fAttzLbajQMH5Yd4XpfeyhgBU=,tag:qNKqg1s+slmSeVQbYA9hAA==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSB1Y0hwOGFOZE5WNmtZZGdF
            QW1kbHluOEJNUlRqMWxISVFtUFFrUGFvVGlvCkpqZ3JhNUN2VzN2TW5LN1BHQVVV
            UzhjZ3JjY29qaE51L2VOVEJGdi83eHcKLS0tIDFLS3FGQ2hOU2Zwbzh5MWQ5WWdT
            cjdGM0x3cExIU2k1Ukk2QjlidjhueW8Kh28/sEnpgngK3Fz2xdpVyNPyHZfQwlVp
            p7r9bapWbuaPnViR5TUq2OFjq8ApnT0lNR3jBVh+yLs5t4eupt3Wug==
            -----END AGE ENCRYPTED FILE-----
          recipient: age15pekjx23qul52uz27pp9d6686zd2df7zzrn49suhzqmdzm8ugflqwvgky0
    lastmodified: "2026-12-25T10:36:32Z"
    mac: ENC[AES256_GCM,data:um0OEjQ66SThWtHTmOuLZQ9P2dlKGnw7n0ablf3hgiKxCKHbTuFtCI2WleCV7uYa5Subd+AH3VM5KQCFSaO3tQlKN5C03wk0GEFO1Zk2XkjAY+tE4jthS3MX0P8yfmEP14S53uFalP6hZkzp4n398Em6kADEnTCceBYb2v0Qbeo=,iv:4VEC3//pQFJMZG2MHiW8xjB7UcPvhXOcpWF0xBRG9l0=,tag:lYJLJsfnpAtIUs8lYEwe3g==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
