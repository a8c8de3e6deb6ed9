--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: agents; Type: TABLE; Schema: public; Owner: agent
--

CREATE TABLE public.agents (
    id bigint NOT NULL,
    name text NOT NULL,
    version text NOT NULL,
    fingerprint text NOT NULL,
    admitted_under text,
    published bigint DEFAULT 0 NOT NULL,
    expires_at timestamp with time zone NOT NULL
);


ALTER TABLE public.agents OWNER TO agent;

--
-- Name: agents_id_seq; Type: SEQUENCE; Schema: public; Owner: agent
--

ALTER TABLE public.agents ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.agents_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: bulletins; Type: TABLE; Schema: public; Owner: agent
--

CREATE TABLE public.bulletins (
    subject text NOT NULL,
    agent bigint NOT NULL,
    serial bigint NOT NULL,
    body text NOT NULL
);


ALTER TABLE public.bulletins OWNER TO agent;

--
-- Name: charter; Type: TABLE; Schema: public; Owner: agent
--

CREATE TABLE public.charter (
    is_the_one boolean DEFAULT true NOT NULL,
    fingerprint text NOT NULL,
    is_enrolled boolean DEFAULT false NOT NULL,
    leader bigint,
    CONSTRAINT charter_is_the_one_check CHECK (is_the_one)
);


ALTER TABLE public.charter OWNER TO agent;

--
-- Name: fingerprint_key; Type: TABLE; Schema: public; Owner: agent
--

CREATE TABLE public.fingerprint_key (
    is_the_one boolean DEFAULT true NOT NULL,
    key text NOT NULL,
    mask_check text,
    CONSTRAINT fingerprint_key_is_the_one_check CHECK (is_the_one)
);


ALTER TABLE public.fingerprint_key OWNER TO agent;

--
-- Name: history; Type: TABLE; Schema: public; Owner: agent
--

CREATE TABLE public.history (
    id bigint NOT NULL,
    target text NOT NULL,
    event text NOT NULL,
    at bigint NOT NULL,
    open_drift text,
    digest bytea,
    entry text NOT NULL
);


ALTER TABLE public.history OWNER TO agent;

--
-- Name: history_id_seq; Type: SEQUENCE; Schema: public; Owner: agent
--

ALTER TABLE public.history ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.history_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: last_plans; Type: TABLE; Schema: public; Owner: agent
--

CREATE TABLE public.last_plans (
    target text NOT NULL,
    plan text
);


ALTER TABLE public.last_plans OWNER TO agent;

--
-- Name: leases; Type: TABLE; Schema: public; Owner: agent
--

CREATE TABLE public.leases (
    server text NOT NULL,
    agent bigint NOT NULL
);


ALTER TABLE public.leases OWNER TO agent;

--
-- Name: letters; Type: TABLE; Schema: public; Owner: agent
--

CREATE TABLE public.letters (
    recipient bigint NOT NULL,
    sender bigint NOT NULL,
    serial bigint NOT NULL,
    body text NOT NULL
);


ALTER TABLE public.letters OWNER TO agent;

--
-- Name: managed_resources; Type: TABLE; Schema: public; Owner: agent
--

CREATE TABLE public.managed_resources (
    manager bigint NOT NULL,
    resource text NOT NULL,
    fields text NOT NULL
);


ALTER TABLE public.managed_resources OWNER TO agent;

--
-- Name: managers; Type: TABLE; Schema: public; Owner: agent
--

CREATE TABLE public.managers (
    id bigint NOT NULL,
    server text NOT NULL,
    target text NOT NULL,
    unnamed_fields bytea
);


ALTER TABLE public.managers OWNER TO agent;

--
-- Name: managers_id_seq; Type: SEQUENCE; Schema: public; Owner: agent
--

ALTER TABLE public.managers ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.managers_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: noust_agent_format; Type: TABLE; Schema: public; Owner: agent
--

CREATE TABLE public.noust_agent_format (
    version integer NOT NULL
);


ALTER TABLE public.noust_agent_format OWNER TO agent;

--
-- Name: posts; Type: TABLE; Schema: public; Owner: agent
--

CREATE TABLE public.posts (
    id bigint NOT NULL,
    series text NOT NULL,
    key text NOT NULL,
    at bigint NOT NULL,
    entry text NOT NULL
);


ALTER TABLE public.posts OWNER TO agent;

--
-- Name: posts_id_seq; Type: SEQUENCE; Schema: public; Owner: agent
--

ALTER TABLE public.posts ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.posts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: refused_tokens; Type: TABLE; Schema: public; Owner: agent
--

CREATE TABLE public.refused_tokens (
    fingerprint text NOT NULL
);


ALTER TABLE public.refused_tokens OWNER TO agent;

--
-- Name: targets; Type: TABLE; Schema: public; Owner: agent
--

CREATE TABLE public.targets (
    name text NOT NULL,
    is_removed boolean DEFAULT false NOT NULL,
    controls text,
    state text
);


ALTER TABLE public.targets OWNER TO agent;

--
-- Data for Name: agents; Type: TABLE DATA; Schema: public; Owner: agent
--

COPY public.agents (id, name, version, fingerprint, admitted_under, published, expires_at) FROM stdin;
\.


--
-- Data for Name: bulletins; Type: TABLE DATA; Schema: public; Owner: agent
--

COPY public.bulletins (subject, agent, serial, body) FROM stdin;
\.


--
-- Data for Name: charter; Type: TABLE DATA; Schema: public; Owner: agent
--

COPY public.charter (is_the_one, fingerprint, is_enrolled, leader) FROM stdin;
t	5d7ca82a0e95bb8a51a83ec339f3b6ac6d4bff2c413c26a92bfbe0303601c1b1	t	\N
\.


--
-- Data for Name: fingerprint_key; Type: TABLE DATA; Schema: public; Owner: agent
--

COPY public.fingerprint_key (is_the_one, key, mask_check) FROM stdin;
t	6b5331ab935a1c8c7479320c885f08fca4877965e00f58d9c990993f14508d51	\N
\.


--
-- Data for Name: history; Type: TABLE DATA; Schema: public; Owner: agent
--

COPY public.history (id, target, event, at, open_drift, digest, entry) FROM stdin;
1	main	pass	1798884352	\N	\\x663a93f01bd38fff3935799592d16237df60876869d48a495147f19cfc0e43ac	{"target":"main","at":"2027-01-02T10:05:52.856040586Z","event":"pass","triggers":["start"],"commit":{"id":"72ec57f87ccf1bb2c090c5deb20bd22140e1208a","subject":"change","author":"Test"},"state":"applying","reason":"verifying hello.test","plan":[{"kind":"app.env","target":"hello.test","summary":"change GREETING","elevated":true,"runs_commands":false,"unverified":false,"drift":false,"removes":false,"doubt":null,"fields":[{"field":"env.GREETING","old":"***","new":"***","hidden":true,"deferred":false,"drift":false}],"token_lacks":[],"frozen":null}],"outcomes":[{"kind":"app.env","target":"hello.test","summary":"change GREETING","elevated":true,"runs_commands":false,"unverified":false,"drift":false,"removes":false,"doubt":null,"fields":[{"field":"env.GREETING","old":"***","new":"***","hidden":true,"deferred":false,"drift":false}],"token_lacks":[],"frozen":null,"status":"applied","message":"","restart_required":true,"job":null,"approval":null,"transient":false},{"kind":"app.restart","target":"hello.test","status":"applied","message":"","restart_required":false,"job":null,"approval":null,"transient":false}],"milliseconds":130,"deed":"commit","quiet":false,"applications":["hello.test"]}
2	main	pass	1798884352	\N	\\x88b3469ac1ca504b8c2608a2a13b35f2ca2066983049e58256398e0545804bb7	{"target":"main","at":"2027-01-02T10:05:52.906663892Z","event":"pass","triggers":["verification"],"commit":{"id":"72ec57f87ccf1bb2c090c5deb20bd22140e1208a","subject":"change","author":"Test"},"state":"in_sync","reason":null,"plan":[],"outcomes":[],"milliseconds":18,"deed":"nothing","quiet":false,"applications":[]}
3	main	command	1798884353	\N	\\x1529099eae9b722d68f738b714b1960920f6cad2b1c99d87efb457fb6ccf61a1	{"target":"main","at":"2027-01-02T10:05:53.055426494Z","event":"command","command":"pin","subject":"72ec57f87ccf1bb2c090c5deb20bd22140e1208a","by":"operator (uid 0)","reason":"kept","until":null}
4	main	command	1798884353	\N	\\xc8a5bff41bc223458c05d3c01228e751e4b901f12926a9456491dec3695567cd	{"target":"main","at":"2027-01-02T10:05:53.123382864Z","event":"command","command":"suspend","subject":"hello.test","by":"operator (uid 0)","reason":"hotfix","until":null}
\.


--
-- Data for Name: last_plans; Type: TABLE DATA; Schema: public; Owner: agent
--

COPY public.last_plans (target, plan) FROM stdin;
main	{"view":{"empty":true,"in_sync":true,"digest":"8f0ad1c90f32bc19744b6c646d55ab5701698d246bbf7457480989656ad1b01c","actions":[],"warnings":[],"unmanaged":[],"retired":[],"counts":{},"notes":[]},"counts":{},"due":[],"token_expires_at":null}
\.


--
-- Data for Name: leases; Type: TABLE DATA; Schema: public; Owner: agent
--

COPY public.leases (server, agent) FROM stdin;
\.


--
-- Data for Name: letters; Type: TABLE DATA; Schema: public; Owner: agent
--

COPY public.letters (recipient, sender, serial, body) FROM stdin;
\.


--
-- Data for Name: managed_resources; Type: TABLE DATA; Schema: public; Owner: agent
--

COPY public.managed_resources (manager, resource, fields) FROM stdin;
1	application:hello.test	[{"field":"domain","fingerprint":3582787973485417474,"provenance":"found","acquired_in":"72ec57f87ccf1bb2c090c5deb20bd22140e1208a","previous":null,"left_as":3582787973485417474,"source":4750385737804732738},{"field":"env.GREETING","fingerprint":-2415892997163025962,"provenance":"changed","acquired_in":"72ec57f87ccf1bb2c090c5deb20bd22140e1208a","previous":null,"left_as":-2415892997163025962,"source":4750385737804732738}]
\.


--
-- Data for Name: managers; Type: TABLE DATA; Schema: public; Owner: agent
--

COPY public.managers (id, server, target, unnamed_fields) FROM stdin;
1	http://127.0.0.1:33573	main	\N
\.


--
-- Data for Name: noust_agent_format; Type: TABLE DATA; Schema: public; Owner: agent
--

COPY public.noust_agent_format (version) FROM stdin;
1
\.


--
-- Data for Name: posts; Type: TABLE DATA; Schema: public; Owner: agent
--

COPY public.posts (id, series, key, at, entry) FROM stdin;
\.


--
-- Data for Name: refused_tokens; Type: TABLE DATA; Schema: public; Owner: agent
--

COPY public.refused_tokens (fingerprint) FROM stdin;
\.


--
-- Data for Name: targets; Type: TABLE DATA; Schema: public; Owner: agent
--

COPY public.targets (name, is_removed, controls, state) FROM stdin;
main	f	{"suspension":null,"suspended_applications":{"application:hello.test":{"by":"operator (uid 0)","at":"2027-01-02T10:05:53.123089124Z","reason":"hotfix","until":null}},"pin":{"by":"operator (uid 0)","at":"2027-01-02T10:05:53.048043394Z","reason":"kept","commit":{"id":"72ec57f87ccf1bb2c090c5deb20bd22140e1208a","subject":"change","author":"Test"},"goes_back":true},"approval":null,"accepted":null,"waiver":null,"releases":[]}	{"server":"http://127.0.0.1:33573","source":{"origin":"/tmp/.tmpeCOVpm/infra branch main","path":"noust-manifest.yaml","environment":null},"fetched":{"id":"72ec57f87ccf1bb2c090c5deb20bd22140e1208a","subject":"change","author":"Test"},"planned":{"id":"72ec57f87ccf1bb2c090c5deb20bd22140e1208a","subject":"change","author":"Test"},"applied":{"id":"72ec57f87ccf1bb2c090c5deb20bd22140e1208a","subject":"change","author":"Test"},"anchors":{"branch main":"72ec57f87ccf1bb2c090c5deb20bd22140e1208a"},"promoted":null,"deferral":null,"revisions":[{"commit":"72ec57f87ccf1bb2c090c5deb20bd22140e1208a","outcome":"live","at":"2027-01-02T10:05:52.906431687Z"}],"soaks":[],"inputs":{"with_secrets":"9397101dedd52bc7dc4fb5a4f9d56127f20d282955b97ac3fd9fe1a81efd8bbc","without_secrets":"9397101dedd52bc7dc4fb5a4f9d56127f20d282955b97ac3fd9fe1a81efd8bbc"},"described":["application:hello.test"],"claim":{"is_made":true,"yielded":{}},"owns":{"changed":1,"found":1},"absences":0,"holds":[],"awaiting":null,"problem":null,"failures":{},"rejections":{},"jobs":[],"pending":{},"trials":{"open":{},"verified":{}},"schedules":{},"flaps":{},"checked_at":"2027-01-02T10:05:52.855787432Z","out_of_sync_since":null}
\.


--
-- Name: agents_id_seq; Type: SEQUENCE SET; Schema: public; Owner: agent
--

SELECT pg_catalog.setval('public.agents_id_seq', 1, true);


--
-- Name: history_id_seq; Type: SEQUENCE SET; Schema: public; Owner: agent
--

SELECT pg_catalog.setval('public.history_id_seq', 4, true);


--
-- Name: managers_id_seq; Type: SEQUENCE SET; Schema: public; Owner: agent
--

SELECT pg_catalog.setval('public.managers_id_seq', 2, true);


--
-- Name: posts_id_seq; Type: SEQUENCE SET; Schema: public; Owner: agent
--

SELECT pg_catalog.setval('public.posts_id_seq', 1, false);


--
-- Name: agents agents_pkey; Type: CONSTRAINT; Schema: public; Owner: agent
--

ALTER TABLE ONLY public.agents
    ADD CONSTRAINT agents_pkey PRIMARY KEY (id);


--
-- Name: bulletins bulletins_pkey; Type: CONSTRAINT; Schema: public; Owner: agent
--

ALTER TABLE ONLY public.bulletins
    ADD CONSTRAINT bulletins_pkey PRIMARY KEY (subject);


--
-- Name: charter charter_fingerprint_key; Type: CONSTRAINT; Schema: public; Owner: agent
--

ALTER TABLE ONLY public.charter
    ADD CONSTRAINT charter_fingerprint_key UNIQUE (fingerprint);


--
-- Name: charter charter_pkey; Type: CONSTRAINT; Schema: public; Owner: agent
--

ALTER TABLE ONLY public.charter
    ADD CONSTRAINT charter_pkey PRIMARY KEY (is_the_one);


--
-- Name: fingerprint_key fingerprint_key_pkey; Type: CONSTRAINT; Schema: public; Owner: agent
--

ALTER TABLE ONLY public.fingerprint_key
    ADD CONSTRAINT fingerprint_key_pkey PRIMARY KEY (is_the_one);


--
-- Name: history history_digest_key; Type: CONSTRAINT; Schema: public; Owner: agent
--

ALTER TABLE ONLY public.history
    ADD CONSTRAINT history_digest_key UNIQUE (digest);


--
-- Name: history history_pkey; Type: CONSTRAINT; Schema: public; Owner: agent
--

ALTER TABLE ONLY public.history
    ADD CONSTRAINT history_pkey PRIMARY KEY (id);


--
-- Name: last_plans last_plans_pkey; Type: CONSTRAINT; Schema: public; Owner: agent
--

ALTER TABLE ONLY public.last_plans
    ADD CONSTRAINT last_plans_pkey PRIMARY KEY (target);


--
-- Name: leases leases_pkey; Type: CONSTRAINT; Schema: public; Owner: agent
--

ALTER TABLE ONLY public.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (server);


--
-- Name: letters letters_pkey; Type: CONSTRAINT; Schema: public; Owner: agent
--

ALTER TABLE ONLY public.letters
    ADD CONSTRAINT letters_pkey PRIMARY KEY (recipient, sender, serial);


--
-- Name: managed_resources managed_resources_pkey; Type: CONSTRAINT; Schema: public; Owner: agent
--

ALTER TABLE ONLY public.managed_resources
    ADD CONSTRAINT managed_resources_pkey PRIMARY KEY (manager, resource);


--
-- Name: managers managers_pkey; Type: CONSTRAINT; Schema: public; Owner: agent
--

ALTER TABLE ONLY public.managers
    ADD CONSTRAINT managers_pkey PRIMARY KEY (id);


--
-- Name: managers managers_server_target_key; Type: CONSTRAINT; Schema: public; Owner: agent
--

ALTER TABLE ONLY public.managers
    ADD CONSTRAINT managers_server_target_key UNIQUE (server, target);


--
-- Name: posts posts_pkey; Type: CONSTRAINT; Schema: public; Owner: agent
--

ALTER TABLE ONLY public.posts
    ADD CONSTRAINT posts_pkey PRIMARY KEY (id);


--
-- Name: posts posts_series_key_key; Type: CONSTRAINT; Schema: public; Owner: agent
--

ALTER TABLE ONLY public.posts
    ADD CONSTRAINT posts_series_key_key UNIQUE (series, key);


--
-- Name: refused_tokens refused_tokens_pkey; Type: CONSTRAINT; Schema: public; Owner: agent
--

ALTER TABLE ONLY public.refused_tokens
    ADD CONSTRAINT refused_tokens_pkey PRIMARY KEY (fingerprint);


--
-- Name: targets targets_pkey; Type: CONSTRAINT; Schema: public; Owner: agent
--

ALTER TABLE ONLY public.targets
    ADD CONSTRAINT targets_pkey PRIMARY KEY (name);


--
-- Name: bulletins_in_order; Type: INDEX; Schema: public; Owner: agent
--

CREATE INDEX bulletins_in_order ON public.bulletins USING btree (agent, serial);


--
-- Name: history_by_event; Type: INDEX; Schema: public; Owner: agent
--

CREATE INDEX history_by_event ON public.history USING btree (target, event, id);


--
-- Name: history_in_order; Type: INDEX; Schema: public; Owner: agent
--

CREATE INDEX history_in_order ON public.history USING btree (target, id);


--
-- Name: leases_by_agent; Type: INDEX; Schema: public; Owner: agent
--

CREATE INDEX leases_by_agent ON public.leases USING btree (agent);


--
-- Name: agents agents_admitted_under_fkey; Type: FK CONSTRAINT; Schema: public; Owner: agent
--

ALTER TABLE ONLY public.agents
    ADD CONSTRAINT agents_admitted_under_fkey FOREIGN KEY (admitted_under) REFERENCES public.charter(fingerprint);


--
-- Name: bulletins bulletins_agent_fkey; Type: FK CONSTRAINT; Schema: public; Owner: agent
--

ALTER TABLE ONLY public.bulletins
    ADD CONSTRAINT bulletins_agent_fkey FOREIGN KEY (agent) REFERENCES public.agents(id) ON DELETE CASCADE;


--
-- Name: charter charter_leader_fkey; Type: FK CONSTRAINT; Schema: public; Owner: agent
--

ALTER TABLE ONLY public.charter
    ADD CONSTRAINT charter_leader_fkey FOREIGN KEY (leader) REFERENCES public.agents(id) ON DELETE SET NULL;


--
-- Name: leases leases_agent_fkey; Type: FK CONSTRAINT; Schema: public; Owner: agent
--

ALTER TABLE ONLY public.leases
    ADD CONSTRAINT leases_agent_fkey FOREIGN KEY (agent) REFERENCES public.agents(id) ON DELETE CASCADE;


--
-- Name: letters letters_recipient_fkey; Type: FK CONSTRAINT; Schema: public; Owner: agent
--

ALTER TABLE ONLY public.letters
    ADD CONSTRAINT letters_recipient_fkey FOREIGN KEY (recipient) REFERENCES public.agents(id) ON DELETE CASCADE;


--
-- Name: managed_resources managed_resources_manager_fkey; Type: FK CONSTRAINT; Schema: public; Owner: agent
--

ALTER TABLE ONLY public.managed_resources
    ADD CONSTRAINT managed_resources_manager_fkey FOREIGN KEY (manager) REFERENCES public.managers(id) ON DELETE CASCADE;


--
-- PostgreSQL database dump complete
--

